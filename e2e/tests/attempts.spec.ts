// Attempts at one brief: their card, their comparison, keeping one, and asking for them.

import type { Locator } from "@playwright/test";
import { audit } from "../support/audit.ts";
import type { Braid } from "../support/braid.ts";
import { bash, call, type Model, type Step, task } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const NAME = "Faster parser";
const NOTHING_LANDED = "Nothing lands in the workspace until one is kept.";
const REFUSAL = /status of 4\d\d/;

const parser = (body: string) => `def parse(rows):\n    ${body}\n\n\n\ndef main():\n    pass\n`;
const COMMIT = "git -c user.name=T -c user.email=t@example.test commit -qam Work";
const rewrite = (body: string) => bash(`sed -i '2s/.*/    ${body}/' parser.py`);

/** The scripts of three attempts, of which the third fails the check. Each waits at a gate before it reports. */
const ATTEMPTS: Record<string, Step[]> = {
  "This is attempt 1 of": [{ calls: [rewrite("return stream(rows)")] }, { gate: "report", text: "Stream the rows." }],
  "This is attempt 2 of": [
    { calls: [rewrite("return cached(rows)"), bash("echo 'CACHE = {}' > cache.py")] },
    { gate: "report", text: "Cache patterns\n\nEach is compiled **once**. <img src=x>" },
  ],
  "This is attempt 3 of": [{ calls: [rewrite("return broken(rows)")] }, { gate: "report", text: "Worker pool" }],
};
const CHECK = "if grep broken parser.py; then exit 1; else echo 12 passed; fi";

function prepare(braid: Braid): void {
  braid.put("parser.py", parser("return slow(rows)"));
  braid.commitAll();
  const prices = '[models."openai-compatible/scripted"]\nprices = { input = 10, output = 30 }';
  braid.put("../home/.config/braid/config.toml", prices);
}

async function start(model: Model, braid: Braid, ui: Workbench, afterwards: Step[] = []): Promise<void> {
  prepare(braid);
  const attempts = call("task", { description: NAME, prompt: "Go faster", attempts: 3, check: CHECK });
  await model.script({ "Speed up": [{ calls: [attempts] }, ...afterwards, { text: "Compared." }], ...ATTEMPTS });
  await begin(braid, ui, "Speed up the parser", "--mode", "full");
  await model.reached("report", 3);
}

async function finish(model: Model, braid: Braid, ui: Workbench): Promise<void> {
  await start(model, braid, ui);
  await model.release("report");
  await ui.expectAnswer("Compared.");
}

const rows = (ui: Workbench) => ui.card(NAME).getByRole("listitem");
const group = (within: Locator, name: string) => within.getByRole("group", { name, exact: true });
const cell = (ui: Workbench, section: string, attempt: number) => group(group(ui.panel, section), `Attempt ${attempt}`);
const compare = (ui: Workbench) => ui.card(NAME).getByRole("link", { name: "Compare" }).click();

test("one attempt is kept, then another instead, and then none", async ({ model, braid, ui }) => {
  await start(model, braid, ui);
  await expect(rows(ui)).toHaveText([/^1 · scripted.*sed -i/, /^2 · scripted.*echo/, /^3 · scripted.*sed -i/]);
  await audit(ui.page, "attempts at work");
  await model.release("report");
  await ui.expectAnswer("Compared.");
  await expect(rows(ui)).toHaveText([
    /^1 · Stream the rowscheck passed\+1−1\$0\.\d+Keep$/,
    /^2 · Cache patternscheck passed\+2−1\$0\.\d+Keep$/,
    /^3 · Worker poolcheck failed\+1−1\$0\.\d+Keep$/,
  ]);
  await expect(ui.card(NAME)).toContainText(NOTHING_LANDED);
  const verdict = rows(ui).first().getByText("check passed");
  expect(await verdict.evaluate((words) => words.scrollWidth - words.clientWidth)).toBe(0);
  expect(braid.file("parser.py")).toBe(parser("return slow(rows)"));

  await button(rows(ui).nth(1), "Keep").dblclick();
  await expect(rows(ui)).toHaveText([/Keep instead$/, /Kept$/, /Keep instead$/]);
  await expect(ui.card(NAME)).not.toContainText(NOTHING_LANDED);
  await expect(ui.dialog).toBeHidden();
  expect([braid.file("parser.py"), braid.file("cache.py")]).toEqual([parser("return cached(rows)"), "CACHE = {}\n"]);

  await button(rows(ui).first(), "Keep instead").press("Enter");
  await expect(ui.plannedFile("cache.py")).toContainText("will be deleted");
  await button(ui.dialog, "Keep").dblclick();
  await expect(rows(ui)).toHaveText([/Kept$/, /Keep instead$/, /Keep instead$/]);
  expect([braid.file("parser.py"), braid.file("cache.py")]).toEqual([parser("return stream(rows)"), undefined]);

  await compare(ui);
  await button(ui.panel, "Undo changes").click();
  await button(ui.dialog, "Undo").click();
  await expect(rows(ui)).toHaveText([/Keep$/, /Keep$/, /Keep$/]);
  expect(braid.file("parser.py")).toBe(parser("return slow(rows)"));
});

test("a conflict is shown before keeping, and a stale preview is made again", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(REFUSAL);
  await finish(model, braid, ui);
  braid.put("parser.py", parser("return mine(rows)"));
  await button(rows(ui).nth(1), "Keep").click();
  await expect(ui.dialog.getByRole("heading")).toHaveText(`Keep attempt 2 of ${NAME}`);
  await expect(ui.plannedFile("parser.py")).toContainText("conflicts");
  await expect(button(ui.dialog, "Keep")).toBeDisabled();
  await button(ui.dialog, "Leave out conflicts").click();

  braid.put("cache.py", "mine\n");
  await button(ui.dialog, "Keep").click();
  await expect(ui.plannedFile("cache.py")).toContainText("conflicts");
  await expect(ui.card(NAME)).toContainText(NOTHING_LANDED);
  expect([braid.file("parser.py"), braid.file("cache.py")]).toEqual([parser("return mine(rows)"), "mine\n"]);
});

test("what keeping leaves out is named first, and its commit afterwards", async ({ model, braid, ui }) => {
  prepare(braid);
  await model.script({
    "Speed up": [
      { calls: [call("task", { description: NAME, prompt: "Go faster", attempts: 2 })] },
      { text: "Compared." },
    ],
    "Go faster": [
      { calls: [rewrite("return stream(rows)"), bash(`${COMMIT}; echo {} > .mcp.json`)] },
      { text: "Stream the rows." },
    ],
  });
  await begin(braid, ui, "Speed up the parser", "--mode", "full");
  await ui.expectAnswer("Compared.");
  await compare(ui);
  await expect(cell(ui, "Report", 1)).toContainText("It made 1 commit.");
  await button(rows(ui).first(), "Keep").click();
  await expect(ui.dialog).toContainText("Keeping it leaves out .mcp.json");
  await button(ui.dialog, "Keep").click();
  await expect(cell(ui, "Report", 1)).toContainText("Its commit is in your repository as braid/");
  expect([braid.file("parser.py"), braid.file(".mcp.json")]).toEqual([parser("return stream(rows)"), undefined]);
});

async function expectComparison(ui: Workbench): Promise<void> {
  await expect(cell(ui, "Check", 1)).toHaveText(/^12 passed.*exit 0/s);
  await expect(cell(ui, "Check", 3)).toHaveText(/return broken.*exit 1/s);
  await expect(cell(ui, "Report", 2)).toContainText("Each is compiled once. <img src=x>");
  await expect(group(ui.panel, "parser.py").locator("ins")).toHaveText([/stream/, /cached/, /broken/]);
  await expect(group(ui.panel, "cache.py").getByRole("group")).toHaveText(["Not changed.", /CACHE/, "Not changed."]);
}

test("attempts are compared side by side, also in an export", async ({ model, braid, ui }) => {
  await finish(model, braid, ui);
  await compare(ui);
  await expectComparison(ui);
  for (const colorScheme of ["dark", "light"] as const) {
    await ui.page.emulateMedia({ colorScheme });
    await audit(ui.page, `the comparison, ${colorScheme}`);
  }
  await button(group(ui.panel, "Attempts to compare"), "2").click();
  await expect(ui.panel.locator("ins")).toHaveText([/stream/, /broken/]);
  await cell(ui, "Report", 3).getByRole("link", { name: "Open its trajectory" }).click();
  await expect(ui.panel).toHaveAccessibleName(`${NAME}, attempt 3`);
  await button(rows(ui).first(), "Keep").click();
  await expect(rows(ui).first()).toContainText("Kept");

  await button(ui.chat, "Share").click();
  await ui.open(`file://${await ui.download(button(ui.chat, "HTML page"), braid.folder)}`);
  await compare(ui);
  await expectComparison(ui);
  await expect(rows(ui).first()).toContainText("Kept");
  await expect(ui.page.getByRole("button", { name: /^(Keep|More attempts|Undo changes)/ })).toHaveCount(0);
});

test("on a phone the card fits, and the columns scroll sideways", async ({ model, braid, ui }) => {
  await ui.page.setViewportSize({ width: 390, height: 800 });
  await finish(model, braid, ui);
  await expect(button(rows(ui).last(), "Keep")).toBeInViewport({ ratio: 1 });
  await compare(ui);
  await button(ui.panel, "Keep").last().click();
  await expect(ui.panel).toContainText("Kept");
  expect(await ui.page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  await audit(ui.page, "the comparison on a phone");
});

test("Stop ends every attempt, and nothing lands", async ({ model, braid, ui }) => {
  await start(model, braid, ui);
  await button(ui.card(NAME), "Stop").click();
  await ui.expectAnswer("Compared.");
  await expect(rows(ui)).toHaveText([/cancelled/, /cancelled/, /cancelled/]);
  expect(braid.file("parser.py")).toBe(parser("return slow(rows)"));
});

test("the main agent's keeping is a step that names the attempt", async ({ model, braid, ui }) => {
  await start(model, braid, ui, [{ calls: [call("keep_attempt", { task_id: "c3" })] }]);
  await model.release("report");
  await ui.expectAnswer("Compared.");
  await expect(rows(ui).nth(1)).toContainText("Kept");
  await ui.transcript.getByRole("button", { name: `keep_attempt attempt 2 of ${NAME}` }).click();
  await expect(group(ui.transcript, "parser.py").locator("ins")).toHaveText(/cached/);
});

test("/attempts starts a session, with a model for each attempt", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(REFUSAL);
  prepare(braid);
  await model.script(ATTEMPTS);
  await model.release("report");
  await begin(braid, ui, `/attempts ${NAME}`, "--mode", "full");
  await expect(ui.dialog.getByLabel("Brief")).toHaveValue(NAME);
  await button(ui.dialog, "Remove the last").click();
  await ui.dialog.getByLabel("Model of attempt 2").selectOption("");
  await ui.dialog.getByLabel("Name, as provider/name").fill("openai-compatible/other");
  await ui.dialog.getByLabel("Check (optional)").fill("test -f cache.py");
  await audit(ui.page, "asking for attempts");
  await button(ui.dialog, "Start the attempts").dblclick();
  await expect(rows(ui)).toHaveText([/^1 · scripted · Stream.*check failed/, /^2 · other · Cache.*check passed/]);
  expect((await model.requests("This is attempt 2 of"))[0]?.model).toBe("other");

  await ui.send("/attempts Once more");
  await ui.dialog.getByLabel("Model of attempt 1").selectOption("");
  await ui.dialog.getByLabel("Name, as provider/name").fill("nowhere/model");
  await button(ui.dialog, "Start the attempts").click();
  await expect(ui.dialog.getByRole("alert")).toContainText(/No attempt was started.*nowhere/);
  await ui.page.keyboard.press("Escape");
  await ui.send("/attempts");
  await expect(ui.dialog.getByLabel("Brief")).toHaveValue("Once more");
});

test("attempts at an ended sub-agent's brief can take the place of its work", async ({ model, braid, ui }) => {
  prepare(braid);
  await model.script({
    Delegate: [{ calls: [task(NAME, "Go faster")] }, { text: "Delegated." }],
    "Go faster": [{ calls: [rewrite("return first(rows)")] }, { text: "A first try." }],
    ...ATTEMPTS,
  });
  await model.release("report");
  await begin(braid, ui, "Delegate", "--mode", "full");
  await ui.expectAnswer("Delegated.");
  await ui.tab(NAME).click();
  await button(ui.panel, "Attempts").click();
  await button(ui.dialog, "Start the attempts").click();
  await expect(rows(ui)).toHaveText([/done.*Keep instead$/, /done.*Keep instead$/, /done.*Keep instead$/]);
  expect(braid.file("parser.py")).toBe(parser("return first(rows)"));

  await button(rows(ui).first(), "Keep instead").click();
  await button(ui.dialog, "Keep").click();
  await expect(rows(ui).first()).toContainText("Kept");
  expect(braid.file("parser.py")).toBe(parser("return stream(rows)"));
});

test("a lone sub-agent's card says that its check failed, whatever it reports", async ({ model, braid, ui }) => {
  const checked = (description: string, check: string) => call("task", { description, prompt: "Work", check });
  await model.script({
    Go: [{ calls: [checked("Broken", "false"), checked("Sound", "true")] }, { text: "Ended." }],
    Work: [{ text: "All good." }],
  });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Ended.");
  await expect(ui.card("Broken").getByText("check failed")).toBeVisible();
  await expect(ui.card("Sound")).not.toContainText("check failed");
});
