// What an isolated sub-agent's card says of its merge, and resolving the conflicts that this left.

import { audit } from "../support/audit.ts";
import type { Braid } from "../support/braid.ts";
import { bash, call, type Model } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const poem = (first: string, last = "end") => `${first}\r\nb\r\nc\r\nd\r\n${last}\r\n`;
const typed = (text: string) => text.replaceAll("\r", "");
const fileRow = (ui: Workbench, name: string) => ui.dialog.getByRole("group", { name, exact: true });

/** A sub-agent called Apart runs a command in its worktree, while the user rewrites the first line of each file. */
async function clash(model: Model, braid: Braid, ui: Workbench, files: string[], command: string): Promise<void> {
  for (const name of files) braid.put(name, poem("old"));
  braid.commitAll();
  const isolated = call("task", { description: "Apart", prompt: "Apart", isolation: "worktree" });
  await model.script({
    Isolate: [{ calls: [isolated] }, { text: "Back." }],
    Apart: [{ calls: [bash(command)] }, { gate: "end", text: "Edited." }],
  });
  await begin(braid, ui, "Isolate", "--mode", "full");
  await model.reached("end");
  for (const name of files) braid.put(name, poem("mine"));
  await model.release("end");
  await ui.expectAnswer("Back.");
  await ui.expectStatus("Apart", "not merged");
}

test("each file takes one side or a merged text, and that can be taken back", async ({ model, braid, ui }) => {
  const files = ["a.txt", "b.txt", "c.txt", "d.txt"];
  const commit = "git -c user.name=T -c user.email=t@example.test commit -qam Work";
  await clash(model, braid, ui, files, `sed -i 's/old/theirs/; s/end/their end/' *.txt && rm d.txt && ${commit}`);
  await expect(ui.card("Apart")).toContainText(/conflict.*a\.txt, b\.txt, c\.txt, d\.txt/);
  await expect(ui.card("Apart")).toContainText("Its commit is in your repository as braid/");

  await button(ui.card("Apart"), "Resolve").click();
  await expect(fileRow(ui, "a.txt").locator("del, ins")).toHaveText(["mine", "theirs", "end", "their end"]);
  await button(ui.dialog, "Sub-agent's").click();
  await expect(fileRow(ui, "a.txt").locator(".line")).toHaveText(["theirs", "b", "c", "d", "their end"]);
  await audit(ui.page, "a conflict");
  await button(fileRow(ui, "a.txt"), "Keep the workspace's").dblclick();
  await button(fileRow(ui, "b.txt"), "Take the sub-agent's").press("Enter");

  await button(fileRow(ui, "c.txt"), "Edit the merged text").click();
  await expect(button(ui.dialog, "Save the merged text")).toBeDisabled();
  await button(ui.dialog, "Select the next overlap").click();
  await ui.page.keyboard.type("both");
  await ui.page.emulateMedia({ colorScheme: "dark" });
  await audit(ui.page, "the merged text");
  await button(ui.dialog, "Save the merged text").click();
  await button(fileRow(ui, "d.txt"), "Delete it, as the sub-agent did").click();
  await expect(ui.dialog).toContainText("Every conflict is resolved.");
  const resolved = [poem("mine"), poem("theirs", "their end"), poem("both", "their end"), undefined];
  expect(files.map((name) => braid.file(name))).toEqual(resolved);

  await ui.page.keyboard.press("Escape");
  await ui.expectStatus("Apart", "done");
  await button(ui.card("Apart"), "Review").click();
  await button(fileRow(ui, "b.txt"), "Take this back").click();
  await expect(ui.dialog).toContainText("1 file is in conflict.");
  expect(braid.file("b.txt")).toBe(poem("mine"));
  await ui.page.keyboard.press("Escape");

  await button(ui.chat, "Share").click();
  await ui.open(`file://${await ui.download(button(ui.chat, "HTML page"), braid.folder)}`);
  await expect(ui.card("Apart")).toContainText("as the workspace had them: b.txt");
  await expect(button(ui.page, "Resolve")).toHaveCount(0);
});

test("an edited text outlasts the dialog, and never overwrites a later save", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/status of 409/);
  await clash(model, braid, ui, ["a.txt"], "sed -i s/old/theirs/ a.txt");
  const editor = ui.dialog.getByLabel("Merged text");
  const openEditor = async () => {
    await button(ui.card("Apart"), "Resolve").click();
    await button(ui.dialog, "Edit the merged text").click();
  };
  await openEditor();
  await editor.fill(typed(poem("careful work")));
  await ui.page.keyboard.press("Escape");
  await openEditor();
  await expect(editor).toHaveValue(typed(poem("careful work")));

  braid.put("a.txt", poem("mine", "saved later"));
  await button(ui.dialog, "Save the merged text").click();
  await expect(editor).toHaveValue(/<<<<<<< workspace.*saved later/s);
  expect(braid.file("a.txt")).toBe(poem("mine", "saved later"));
  await button(ui.dialog, "What you had written").click();
  await expect(ui.dialog.locator(".line").first()).toHaveText("careful work");
});
