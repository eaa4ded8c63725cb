// The preview that undo, redo, retry and rewind share, and how changes are shown: guesses, gaps, merges and authors.

import path from "node:path";
import type { Braid } from "../support/braid.ts";
import { bash, call, type Call, type Model, read, task, write } from "../support/model.ts";
import { EVERYTHING_SERVER } from "../support/programs.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const edit = (file_path: string, old_string: string, new_string: string) =>
  call("edit_file", { file_path, old_string, new_string });

/** Starts a sub-agent called Worker, which makes these calls one after another. */
async function startWorker(model: Model, braid: Braid, ui: Workbench, calls: Call[]): Promise<void> {
  await model.script({
    Delegate: [{ calls: [task("Worker")] }, { text: "Delegated." }],
    Worker: [...calls.map((one) => ({ calls: [one] })), { text: "Ok." }],
  });
  await begin(braid, ui, "Delegate", "--mode", "full");
}

async function openUndo(ui: Workbench): Promise<void> {
  await ui.expectAnswer("Delegated.");
  await ui.tab("Worker").click();
  await button(ui.panel, "Undo changes").click();
}

async function applyUndo(ui: Workbench): Promise<void> {
  await button(ui.dialog, "Undo").click();
  await expect(ui.dialog).toBeHidden();
}

test("a conflict and an unticked file are left out, and the rest is undone", async ({ model, braid, ui }) => {
  const poem = (first: string, last: string) => `${first}\nb\nc\nd\n${last}\n`;
  for (const name of ["clash.txt", "merges.txt"]) braid.put(name, poem("old", "end"));
  const edits = ["clash.txt", "merges.txt"].flatMap((name) => [read(name), edit(name, "old", "new")]);
  await startWorker(model, braid, ui, [...edits, write("keep.txt", "kept"), write("out/drop.txt", "dropped")]);
  await ui.expectAnswer("Delegated.");
  braid.put("clash.txt", poem("mine", "end"));
  braid.put("merges.txt", poem("new", "my end"));

  await openUndo(ui);
  await expect(ui.plannedFile("clash.txt")).toContainText(/conflicts.*mine/);
  await expect(button(ui.dialog, "Undo")).toBeDisabled();
  await button(ui.plannedFile("merges.txt"), "Diff").click();
  await expect(ui.plannedFile("merges.txt").locator("del, ins")).toHaveText(["new", "old"]);
  await button(ui.dialog, "1 folder").click();
  await expect(ui.dialog).toContainText("out/ is removed if it is empty");
  await button(ui.dialog, "Leave out conflicts").click();
  await ui.tick("keep.txt").uncheck();
  await expect(ui.dialog).toContainText("2 files will change. 2 left out.");
  await applyUndo(ui);
  const files = ["clash.txt", "merges.txt", "keep.txt", "out/drop.txt"].map((name) => braid.file(name));
  expect(files).toEqual([poem("mine", "end"), poem("old", "my end"), "kept", undefined]);
});

test("a stale preview is made again, and a double click applies once", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/status of 409/);
  await startWorker(model, braid, ui, [write("a.txt", "a\n"), write("b.txt", "b\n"), write("c.txt", "c\n")]);
  await openUndo(ui);
  const applied: unknown[] = [];
  ui.page.on("request", (request) => {
    if (request.url().endsWith("/undo") && request.postData()?.includes('"preview":false')) applied.push(request);
  });
  await ui.tick("c.txt").uncheck();
  braid.put("a.txt", "mine\n");
  await button(ui.dialog, "Undo").dblclick();
  await expect(ui.dialog.locator(".feedback")).toContainText(/preview/i);
  await expect(ui.plannedFile("a.txt")).toContainText("conflicts");
  await expect(ui.tick("c.txt")).not.toBeChecked();
  expect(braid.file("b.txt")).toBe("b\n");

  await ui.tick("a.txt").uncheck();
  await button(ui.dialog, "Undo").dblclick();
  await expect(ui.card("Worker")).toContainText("undone");
  expect(["a.txt", "b.txt", "c.txt"].map((name) => braid.file(name))).toEqual(["mine\n", undefined, "c\n"]);
  expect(applied).toHaveLength(2);
});

test("each of thousands of files can be found and left out", async ({ model, braid, ui }) => {
  await startWorker(model, braid, ui, [bash("for n in $(seq 1000 3499); do echo $n > f$n; done")]);
  await openUndo(ui);
  await expect(ui.dialog).toContainText(/2500 files will change\..*Files 1 to 100 of 2500/);
  await expect(ui.dialog.getByRole("checkbox")).toHaveCount(100);
  await button(ui.dialog, "Next files").click();
  await ui.tick("f1100").uncheck();
  await ui.dialog.getByRole("searchbox").fill("f3");
  await ui.dialog.getByRole("searchbox").press("Enter");
  await button(ui.dialog, "Untick all").click();
  await expect(ui.dialog).toContainText("1999 files will change. 501 left out.");
  await applyUndo(ui);
  const left = ["f1099", "f1100", "f2999", "f3000", "f3499"].filter((name) => braid.file(name));
  expect(left).toEqual(["f1100", "f3000", "f3499"]);
});

test("a guess is shown as one, and is undone only when ticked", async ({ model, braid, ui }) => {
  braid.put("both.txt", "a\nb\nc\n");
  const go = path.join(braid.folder, "go");
  const command = `echo 1 >> both.txt; until [ -e ${go} ]; do sleep 0.05; done; echo 2 >> both.txt`;
  await startWorker(model, braid, ui, [bash(command)]);
  await expect(ui.panel).toContainText("until");
  await expect.poll(() => braid.file("both.txt")).toBe("a\nb\nc\n1\n");
  braid.replace("both.txt", "mine\nb\nc\n1\n");
  braid.put("../go", "");

  await openUndo(ui);
  await expect(ui.plannedFile("both.txt")).toContainText(/guess.*stays as it is/);
  await expect(button(ui.dialog, "Undo")).toBeDisabled();
  await button(ui.dialog, "Close").click();
  await expect(ui.panel).toContainText(/A guess:.*both\.txt/);
  await expect(ui.transcript.locator(".produced")).toContainText(/both\.txt.*guess/);
  await button(ui.panel, "Files").click();
  await expect(ui.panel.getByRole("button", { name: /both\.txt.*guess/ })).toBeVisible();
  await button(ui.panel, "This agent's changes").click();
  await expect(ui.page.locator(".is-added > .text")).toHaveText(["1", "2guess"]);
  await ui.page.locator(".author-bar").first().click();

  await button(ui.panel, "Undo changes").click();
  await ui.tick("both.txt").check();
  await applyUndo(ui);
  expect(braid.file("both.txt")).toBe("mine\nb\nc\n");
});

test("what cannot be restored is named, on its step and in the preview", async ({ model, braid, ui }) => {
  const servers = { all: { command: process.execPath, args: [EVERYTHING_SERVER] } };
  braid.put("../home/.config/braid/mcp.json", JSON.stringify({ mcpServers: servers }));
  const install = bash("mkdir node_modules && echo x > node_modules/x.js");
  await startWorker(model, braid, ui, [call("mcp__all__get-sum", { a: 1, b: 2 }), install]);
  await openUndo(ui);
  await expect(ui.dialog).toContainText(/This does not restore:.*node_modules.*not covered: mcp__all__get-sum/);
  await button(ui.dialog, "Close").click();
  await expect(ui.panel).toContainText(/An undo would not restore:.*keeps no history of: node_modules/);
});

test("a sub-agent whose worktree conflicts says where its work is kept", async ({ model, braid, ui }) => {
  braid.put("a.txt", "old\n");
  braid.commitAll();
  await model.script({
    Isolate: [
      { calls: [call("task", { description: "Apart", prompt: "Apart", isolation: "worktree" })] },
      { text: "Back." },
    ],
    Apart: [{ calls: [read("a.txt")] }, { calls: [edit("a.txt", "old", "theirs")] }, { gate: "end", text: "Edited." }],
  });
  await begin(braid, ui, "Isolate");
  await model.reached("end");
  braid.put("a.txt", "mine\n");
  await model.release("end");
  await ui.expectAnswer("Back.");
  await ui.expectStatus("Apart", "not merged");
  await expect(ui.card("Apart").getByRole("status")).toContainText(/conflict.*a\.txt.*is kept in \//s);
});

test("each line leads to the agent and step that wrote it, except in an export", async ({ model, braid, ui }) => {
  braid.put("code.txt", "first\nsecond\nthird\n");
  await model.script({
    Share: [{ calls: [task("Worker")] }, { calls: [bash("echo fourth >> code.txt")] }, { text: "Shared." }],
    Worker: [{ calls: [read("code.txt")] }, { calls: [edit("code.txt", "second", "changed")] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Share", "--mode", "full");
  await ui.expectAnswer("Shared.");
  const chip = ui.transcript.getByRole("button", { name: /^code\.txt/ });
  await chip.click();
  await button(ui.dialog, "Who wrote each line").click();
  const runs = ["No agentfirst", "Worker, step 2changed", "No agentthird", "Main, step 2fourth"];
  await expect(ui.dialog.locator(".run")).toHaveText(runs);
  await ui.dialog.getByRole("link", { name: "Worker, step 2" }).click();
  await expect(ui.selectedTab).toHaveText("Worker");
  await expect(ui.panel.locator("del, ins")).toHaveText(["second", "changed"]);
  await expect(button(ui.panel, "Who wrote each line")).toBeVisible();

  await button(ui.chat, "Share").click();
  await ui.open(`file://${await ui.download(button(ui.chat, "HTML page"), braid.folder)}`);
  await chip.click();
  await expect(ui.dialog).toContainText("fourth");
  await expect(button(ui.page, "Who wrote each line")).toHaveCount(0);
  await expect(button(ui.page, "Rewind to here")).toHaveCount(0);
});
