// Retrying one sub-agent, undoing its changes, and forking a session.

import { call, read, task, write } from "../support/model.ts";
import { begin, finishSurvey, REGIONS, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("one of three fails, only that one is retried, and the answer is complete", async ({ model, braid, ui }) => {
  await model.script({
    Count: [
      { calls: REGIONS.map((name) => task(name)) },
      { text: "South is missing." },
      { text: "All three counted." },
    ],
    North: [{ text: "North has 1." }],
    South: [{ calls: [write("south.txt", "2")] }, { fail: { status: 400, times: 1 }, text: "South has 2." }],
    West: [{ text: "West has 3." }],
  });
  await begin(braid, ui, "Count");
  await ui.expectAnswer("South is missing.");
  await button(ui.card("South"), "Retry").click();
  await ui.dialog.getByRole("textbox", { name: "New instruction" }).fill("Count again.");
  await button(ui.dialog, "Start the retry").click();
  await ui.expectAnswer("All three counted.");

  await expect(ui.card("South")).toHaveCount(2);
  await ui.expectStatus(ui.card("South").first(), "failed");
  await ui.expectStatus(ui.card("South").last(), "done");
  const turns = async (name: string) => (await model.requests(name)).map(({ turn }) => turn);
  expect(await Promise.all(REGIONS.map(turns))).toEqual([[0], [0, 1, 1], [0]]);
  expect(await model.lastHeard("South")).toContainEqual(expect.stringContaining("Count again."));
  expect(JSON.stringify((await model.requests("Count")).at(-1)?.messages)).toMatch(/has 1.*has 3.*has 2/);
});

test("undo reverts one sub-agent and keeps the others, and redo brings it back", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  await finishSurvey(model, ui);
  const files = () => REGIONS.map((name) => braid.file(`${name}.txt`));

  await ui.tab("South").click();
  await button(ui.panel, "Undo changes").click();
  await expect(ui.dialog).toContainText("South.txt will be deleted");
  expect(files()).not.toContain(undefined);
  await button(ui.dialog, "Undo").click();
  await expect(ui.card("South")).toContainText("undone");
  expect(files()).toEqual(["Notes of North\n", undefined, "Notes of West\n"]);

  await button(ui.panel, "Redo changes").click();
  await button(ui.dialog, "Redo").click();
  await expect(ui.card("South")).not.toContainText("undone");
  expect(files()).toEqual(REGIONS.map((name) => `Notes of ${name}\n`));
});

test("undo keeps the user's own edits, and shows a conflict with them", async ({ model, braid, ui }) => {
  const poem = (first: string, last: string) => `${first}\nb\nc\nd\ne\nf\ng\n${last}\n`;
  braid.put("poem.txt", poem("old", "end"));
  const edit = call("edit_file", { file_path: "poem.txt", old_string: "old", new_string: "new" });
  await model.script({
    Revise: [{ calls: [task("Editor")] }, { text: "Revised." }],
    Editor: [{ calls: [read("poem.txt")] }, { calls: [edit] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Revise");
  await ui.expectAnswer("Revised.");
  await ui.tab("Editor").click();

  braid.put("poem.txt", poem("mine", "end"));
  await button(ui.panel, "Undo changes").click();
  await expect(ui.dialog).toContainText(/Nothing was changed.*poem\.txt.*mine/);
  await expect(button(ui.dialog, "Undo")).toBeHidden();
  await button(ui.dialog, "Close").click();

  braid.put("poem.txt", poem("new", "my end"));
  await button(ui.panel, "Undo changes").click();
  await button(ui.dialog, "Undo").click();
  await expect(ui.card("Editor")).toContainText("undone");
  expect(braid.file("poem.txt")).toBe(poem("old", "my end"));
});

test("a fork has everything before the chosen message", async ({ model, braid, ui }) => {
  await model.script({ "First question": [{ text: "First answer." }, { text: "Second answer." }] });
  await begin(braid, ui, "First question");
  await ui.expectAnswer("First answer.");
  await ui.send("Second question");
  await ui.expectAnswer("Second answer.");
  await ui.transcript.getByText("Second question").hover();
  await button(ui.transcript, "Fork from here").last().click();
  await expect(ui.sessions.getByRole("link")).toHaveCount(2);
  await ui.expectAnswer("First answer.");
  await expect(ui.transcript).not.toContainText("Second");
  await expect(ui.message).toHaveValue("Second question");
});
