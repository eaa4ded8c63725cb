// Retrying one sub-agent, undoing its changes, and rewinding or forking a session.

import type { Braid } from "../support/braid.ts";
import { call, type Model, task, write } from "../support/model.ts";
import { begin, finishSurvey, REGIONS, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const plan = (content: string, status: string) => call("write_todos", { todos: [{ content, status }] });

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
  await expect(ui.plannedFile("South.txt")).toContainText("will be deleted");
  expect(files()).not.toContain(undefined);
  await button(ui.dialog, "Undo").click();
  await expect(ui.card("South")).toContainText("undone");
  expect(files()).toEqual(["Notes of North\n", undefined, "Notes of West\n"]);

  await button(ui.panel, "Redo changes").click();
  await button(ui.dialog, "Redo").click();
  await expect(ui.card("South")).not.toContainText("undone");
  expect(files()).toEqual(REGIONS.map((name) => `Notes of ${name}\n`));
});

test("the retry dialog says which steps stay, and previews undoing the rest", async ({ model, braid, ui }) => {
  await model.script({
    Build: [{ calls: [task("Builder")] }, { text: "Built." }],
    Builder: [
      { calls: [write("a.txt", "a"), write("b.txt", "b")] },
      { calls: [write("c.txt", "c"), write("d.txt", "d")] },
      { text: "Four files." },
    ],
  });
  await begin(braid, ui, "Build");
  await ui.expectAnswer("Built.");
  await ui.tab("Builder").click();
  await ui.slider.fill("1");
  await button(ui.panel, "Retry from here").click();
  await expect(ui.dialog).toContainText(/keeps 2 steps and drops 2\..*stay together/);
  await button(ui.dialog, "Kept steps").click();
  await expect(ui.dialog.locator(".step")).toHaveText(["write_filea.txt", "write_fileb.txt"]);

  await ui.dialog.getByLabel("Undo the dropped steps").check();
  await expect(ui.dialog).toContainText("2 files will change.");
  await ui.dialog.getByLabel("Start over from the brief").check();
  await expect(ui.dialog).toContainText(/keeps no step and drops 4\..*4 files will change\./);
  await ui.tick("d.txt").uncheck();
  await model.script({ Build: [{}, {}, { text: "Built again." }], Builder: [{ text: "Nothing needed." }] });
  await button(ui.dialog, "Start the retry").click();
  await ui.expectAnswer("Built again.");
  expect(["a", "b", "c", "d"].map((name) => braid.file(`${name}.txt`))).toEqual([undefined, undefined, undefined, "d"]);
});

test("a retry that is stopped leaves the earlier result standing", async ({ model, braid, ui }) => {
  const main = [{ calls: [task("Asker")] }, { text: "Asked." }];
  await model.script({ "Ask once": main, Asker: [{ text: "A good answer." }] });
  await begin(braid, ui, "Ask once");
  await ui.expectAnswer("Asked.");
  await model.script({ "Ask once": main, Asker: [{ gate: "never", text: "Too late." }] });
  await ui.tab("Asker").click();
  await button(ui.panel, "Retry").click();
  await button(ui.dialog, "Start the retry").click();
  await model.reached("never");
  await button(ui.panel, "Stop").click();
  await expect(ui.card("Asker").last()).toContainText("the earlier result stands");
  await ui.expectStatus(ui.card("Asker").first(), "done");
});

/** Three turns, each of which has a todo and writes a file of its own. */
async function threeTurns(model: Model, braid: Braid, ui: Workbench): Promise<() => string[]> {
  const names = ["one", "two", "three"];
  const turn = (name: string) => [
    { calls: [plan(`Write ${name}`, "in_progress"), write(`${name}.txt`, name)] },
    { calls: [plan(`Write ${name}`, "completed")] },
    { text: `Wrote ${name}.` },
  ];
  await model.script({ "Message one": names.flatMap(turn) });
  await braid.serve();
  await ui.open(braid.link);
  for (const name of names) {
    await ui.send(`Message ${name}`);
    await ui.expectAnswer(`Wrote ${name}.`);
  }
  return () => names.filter((name) => braid.file(`${name}.txt`));
}

test("a rewind takes back the conversation and the files, and can be taken back", async ({ model, braid, ui }) => {
  const files = await threeTurns(model, braid, ui);
  await ui.message.fill("A draft");
  await button(ui.said("Message two"), "Rewind to here").click();
  await expect(ui.dialog.locator(".planned-file")).toHaveText([/three\.txt.*deleted/, /two\.txt.*deleted/]);
  await button(ui.dialog, "Rewind").click();
  await expect(ui.message).toHaveValue("Message two\nA draft");
  await expect(ui.transcript).toContainText("You rewound the conversation and the files");
  await expect(ui.transcript.locator(".bubble")).toHaveText(["Message one"]);
  await expect(ui.transcript.locator(".todo-head")).toHaveText([/Write one/]);
  expect(files()).toEqual(["one"]);

  await ui.page.reload();
  await button(ui.transcript, "What was taken back").click();
  await expect(ui.transcript.locator(".bubble")).toHaveText(["Message one", "Message two", "Message three"]);
  await expect(button(ui.transcript, "Rewind to here")).toHaveCount(1);

  await button(ui.transcript, "Take this back").click();
  await expect(ui.dialog).toContainText("2 files will change.");
  await button(ui.dialog, "Take it back").click();
  await expect(button(ui.transcript, "Rewind to here")).toHaveCount(3);
  await ui.expectAnswer("Wrote three.");
  expect(files()).toEqual(["one", "two", "three"]);
});

test("a rewind can take only the files, or only the conversation, which then goes on", async ({ model, braid, ui }) => {
  const files = await threeTurns(model, braid, ui);
  const rewind = async (message: string, scope: string) => {
    await button(ui.said(message), "Rewind to here").click();
    await button(ui.dialog, scope).click();
    await button(ui.dialog, "Rewind").click();
    await expect(ui.dialog).toBeHidden();
  };
  await rewind("Message three", "Files only");
  await expect(ui.transcript).toContainText(/Wrote three\..*You rewound the files/s);
  await expect(ui.message).toHaveValue("");
  await rewind("Message two", "Conversation only");
  await expect(ui.message).toHaveValue("Message two");
  expect(files()).toEqual(["one", "two"]);

  await model.script({ "Message one": [{}, {}, {}, { text: "Went another way." }] });
  await ui.send("Another way");
  await ui.expectAnswer("Went another way.");
  expect(JSON.stringify((await model.requests("Message one")).at(-1)?.messages)).not.toContain("Message two");
  await button(ui.said("Another way"), "Fork from here").click();
  await expect(ui.message).toHaveValue("Another way");
  await expect(ui.transcript.locator(".bubble")).toHaveText(["Message one"]);
});

test("one turn is undone among the others, and that is taken back once", async ({ model, braid, ui }) => {
  const files = await threeTurns(model, braid, ui);
  await button(ui.transcript, "Undo this turn").nth(1).click();
  await expect(ui.dialog.locator(".planned-file")).toHaveText([/two\.txt.*deleted/]);
  await button(ui.dialog, "Undo").click();
  await expect(ui.transcript).toContainText(/Wrote three\..*You undid a turn/s);
  expect(files()).toEqual(["one", "three"]);

  await button(ui.transcript, "Take this back").click();
  await button(ui.dialog, "Take it back").click();
  await expect(ui.transcript.locator(".marker")).toHaveText([/undid a turn.*taken back/, /took back a rewind/]);
  expect(files()).toEqual(["one", "two", "three"]);
});

test("Stop comes before a rewind, which leaves nothing to resume", async ({ model, braid, ui }) => {
  await model.script({ Work: [{ calls: [write("a.txt", "a")] }, { gate: "never", text: "Too late." }] });
  await begin(braid, ui, "Work");
  await model.reached("never");
  await button(ui.said("Work"), "Rewind to here").click();
  await expect(ui.dialog).toContainText("Stop them first");
  await button(ui.dialog, "Stop all").click();
  await button(ui.dialog, "Rewind").click();
  await expect(ui.transcript.getByRole("button")).toHaveText(["Take this back", "What was taken back"]);
  expect(braid.file("a.txt")).toBeUndefined();
});

test("a fork has everything before the chosen message", async ({ model, braid, ui }) => {
  await model.script({ "First question": [{ text: "First answer." }, { text: "Second answer." }] });
  await begin(braid, ui, "First question");
  await ui.expectAnswer("First answer.");
  await ui.send("Second question");
  await ui.expectAnswer("Second answer.");
  await button(ui.transcript, "Fork from here").last().click();
  await expect(ui.sessions.getByRole("link")).toHaveCount(2);
  await ui.expectAnswer("First answer.");
  await expect(ui.transcript).not.toContainText("Second");
  await expect(ui.message).toHaveValue("Second question");
});
