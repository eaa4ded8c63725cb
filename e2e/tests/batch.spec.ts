// A batch in the page: its card, its table, and the way to each item's trajectory.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { audit } from "../support/audit.ts";
import { cellsOf, refund, refundBatch, row, rowsOf, ticket } from "../support/batches.ts";
import { call, type Model, read, type Step, unsandboxed, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const NAME = "Extract refunds";
const NOT_A_NUMBER = { text: '{"product": "phone", "refund": "some of it"}' };

/** The main agent starts a batch of `count` tickets, which answer as `others` says or else with a phone for 5. */
function scriptTickets(model: Model, count: number, others: Record<string, Step[]> = {}): Promise<void> {
  return model.script({
    Go: [{ calls: [call("batch", refundBatch(count))] }, { text: "Finished." }, { text: "Noted." }],
    "Read t": [refund("phone", 5)],
    ...others,
  });
}

const MIXED = {
  [`Read ${ticket(1)}`]: [refund("laptop", 100)],
  [`Read ${ticket(2)}`]: [refund("<b>router</b>", 19.5)],
  [`Read ${ticket(3)}`]: Array<Step>(6).fill(NOT_A_NUMBER),
};

const showTable = (ui: Workbench) => ui.card(NAME).getByRole("link", { name: "View the table →" }).click();
const items = (ui: Workbench) => rowsOf(ui).getByRole("rowheader");

for (const colorScheme of ["light", "dark"] as const) {
  test(`one card and one tab follow a batch, in the ${colorScheme} theme`, async ({ model, braid, ui }) => {
    await ui.page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    braid.put(ticket(4), "It is cracked.");
    const held = [{ calls: [read(ticket(4))] }, { ...refund("monitor", 7), gate: "last" }];
    await scriptTickets(model, 4, { ...MIXED, [`Read ${ticket(4)}`]: held });
    await begin(braid, ui, "Go");

    await expect(ui.card(NAME)).toContainText(/3\/4.*1 running · 1 failed/);
    await expect(ui.chat.getByRole("article")).toHaveCount(1);
    await expect(ui.page.getByRole("tab")).toHaveText(["Main", `${NAME}4`]);
    await expect(ui.selectedTab).toHaveAccessibleName(NAME);
    await expect(row(ui, 4)).toContainText(`read_file ${ticket(4)}`);
    await expect(row(ui, 3)).toContainText("some of it");
    expect((await cellsOf(row(ui, 2))).slice(0, 2)).toEqual(["<b>router</b>", "19.5"]);
    await audit(ui.page, "a batch at work");

    await button(ui.panel, "Running 1").click();
    await expect(items(ui)).toHaveText([ticket(4)]);
    await model.release("last");
    await ui.expectAnswer("Finished.");
    await expect(ui.panel).toContainText("Nothing matches.");
    await expect(ui.card(NAME)).toContainText(/4\/4.*3 done · 1 failed/);
  });
}

test("the table sorts, filters and downloads, and a failed row is retried in place", async ({ model, braid, ui }) => {
  await scriptTickets(model, 4, MIXED);
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Finished.");
  await showTable(ui);
  for (const order of [
    [4, 2, 1, 3],
    [1, 2, 4, 3],
    [1, 2, 3, 4],
  ]) {
    await button(ui.panel, "refund").click();
    await expect(items(ui)).toHaveText(order.map(ticket));
  }
  await ui.panel.getByRole("searchbox").fill("LAPTOP");
  await expect(items(ui)).toHaveText([ticket(1)]);
  await ui.panel.getByRole("searchbox").clear();
  await button(ui.panel, "Failed 1").click();
  await expect(items(ui)).toHaveText([ticket(3)]);
  await button(ui.panel, "All").click();

  await scriptTickets(model, 4);
  await button(row(ui, 3), "Retry").click();
  await expect(ui.card(NAME)).toContainText("4 done");
  await expect(ui.chat.getByRole("article")).toHaveCount(1);
  await expect(ui.page.getByRole("tab")).toHaveCount(2);
  expect((await cellsOf(row(ui, 3))).slice(0, 2)).toEqual(["phone", "5"]);

  const saved = await ui.download(button(ui.panel, "Download CSV"), braid.folder);
  expect(readFileSync(saved, "utf8")).toBe(braid.file("refunds.csv"));
  await button(ui.panel, "refunds.csv").click();
  await expect(ui.dialog.getByRole("row")).toHaveCount(5);
});

test("among 300 rows, the keyboard opens one, and the way back keeps the place", async ({ model, braid, ui }) => {
  await scriptTickets(model, 300, { [`Read ${ticket(299)}`]: [refund("zither", 1)] });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Finished.", 60_000);
  await showTable(ui);
  await expect(row(ui, 1)).toBeVisible();
  expect(await rowsOf(ui).count()).toBeLessThan(80);

  await row(ui, 1).getByRole("link").press("End");
  await expect(row(ui, 300).getByRole("link")).toBeFocused();
  await ui.page.keyboard.press("ArrowUp");
  await expect(row(ui, 299).getByRole("link")).toBeFocused();
  await ui.page.keyboard.press("Enter");
  await expect(ui.panel).toContainText("zither");
  await expect(ui.selectedTab).toHaveAccessibleName(NAME);
  const back = ui.panel.getByRole("link", { name: `← Back to ${NAME}` });
  await back.click();
  await expect(row(ui, 299)).toBeInViewport();

  await row(ui, 299).getByText("zither").click();
  await expect(back).toBeVisible();
  await ui.page.reload();
  await expect(ui.panel).toContainText(`Read ${ticket(299)}`);
  await ui.tab("Main").click();
  await button(ui.trajectory, "Find").click();
  await ui.dialog.getByRole("searchbox").fill("zither");
  await ui.dialog.getByRole("link").last().click();
  await expect(ui.panel).toContainText(`Read ${ticket(299)}`);
});

test("the table keeps rows in sight when the window narrows to a phone's", async ({ model, braid, ui }) => {
  await scriptTickets(model, 200);
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Finished.", 60_000);
  await showTable(ui);
  await rowsOf(ui).first().getByRole("link").press("End");
  await expect(row(ui, 200)).toBeInViewport();

  await ui.page.setViewportSize({ width: 390, height: 780 });
  await button(ui.page, "Trajectory").click();
  const isRowInSight = () =>
    ui.panel.locator(".batch-rows").evaluate((table) => {
      const { left, top, height } = table.getBoundingClientRect();
      return !!document.elementFromPoint(left + 20, top + height / 2)?.closest("[role=rowgroup] > [role=row]");
    });
  await expect.poll(isRowInSight).toBe(true);
  await audit(ui.page, "the table on a phone");
});

test("a batch is paused, resumed, stopped, and then finished", async ({ model, braid, ui }) => {
  await scriptTickets(model, 30, { "Read t": [{ ...refund("phone", 5), gate: "first" }] });
  await begin(braid, ui, "Go");
  const card = ui.card(NAME);
  await model.reached("first");
  await button(card, "Pause").click();
  await ui.expectStatus(card, "paused");
  await scriptTickets(model, 30, { "Read t": [{ ...refund("phone", 5), gate: "later" }] });
  await model.release("first");
  await expect(button(ui.panel, "Running 0")).toBeVisible();

  await button(card, "Resume").click();
  await model.reached("later");
  await button(card, "Stop").click();
  await ui.expectStatus(card, "cancelled");
  await ui.expectAnswer("Finished.");
  await model.release("later");
  await card.getByRole("button", { name: /^Run the remaining \d+$/ }).click();
  await expect(card).toContainText(/30\/30.*30 done/);
});

test("a member's request shows on the card, and all changes are undone at once", async ({ model, braid, ui }) => {
  await scriptTickets(model, 2, {
    [`Read ${ticket(1)}`]: [{ calls: [write("one.txt", "1")] }, refund("phone", 1)],
    [`Read ${ticket(2)}`]: [{ calls: [unsandboxed("true")] }, refund("phone", 2)],
  });
  await begin(braid, ui, "Go");
  const card = ui.card(NAME);
  await ui.expectStatus(card, "waiting for you");
  await button(card, "Show its request ↓").click();
  await expect(ui.approvals).toContainText(ticket(2));
  await button(ui.approvals, "Allow once").click();
  await ui.expectAnswer("Finished.");

  await ui.trajectory.getByRole("button", { name: /^Changes/ }).click();
  const agents = ui.trajectory.getByRole("combobox", { name: "Which agents" });
  await expect(agents.getByRole("option")).toHaveText(["All agents", NAME]);
  await agents.selectOption(NAME);
  await expect(ui.page.getByRole("group", { name: "Changed files" })).toContainText("one.txt");

  await button(card, "Undo all").click();
  await button(ui.dialog, "Undo").click();
  await expect.poll(() => braid.file("one.txt")).toBeUndefined();
  await button(card, "Redo").click();
  await button(ui.dialog, "Redo").click();
  await expect.poll(() => braid.file("one.txt")).toBe("1");
});

test("a large batch shows its first results and its cost before it goes on", async ({ model, braid, ui }) => {
  await scriptTickets(model, 5000);
  await braid.serve();
  const id = await braid.begin("Go", { budget: { tokens: 1_000_000 } });
  await ui.open(`${braid.link}&session=${id}`);
  await expect(ui.approvals).toContainText(/Items left: 4,9\d\d\. They would take about [\d.]+M tokens/);
  await expect(ui.approvals).toContainText(/Your budget would pause it after about [\d,]+ more\./);
  await expect(ui.approvals.getByRole("row").nth(1)).toContainText(`${ticket(1)}phone5`);
  await audit(ui.page, "the question");
  await button(ui.approvals, "Stop here").click();
  await ui.expectAnswer("Finished.");
  await expect(ui.card(NAME).getByRole("button", { name: /^Run the remaining 4,9\d\d$/ })).toBeVisible();
});

test("a batch that a program started shows on a phone, and in an exported page", async ({ model, braid, ui }) => {
  const names = Array.from({ length: 30 }, (_, at) => `column ${at}`);
  const result = Object.fromEntries(names.map((name) => [name, "A long cell. ".repeat(200)]));
  const properties = Object.fromEntries(names.map((name) => [name, { type: "string" }]));
  await model.script({ "Read t": [{ text: JSON.stringify(result), chunk: 100_000 }] });
  await braid.serve();
  const { id } = await braid.api<{ id: string }>("sessions", {});
  await braid.api(`sessions/${id}/batches`, { ...refundBatch(2), result_schema: { type: "object", properties } });
  await ui.open(`${braid.link}&session=${id}`);
  await expect(ui.card(NAME)).toContainText("2 done");
  await button(ui.chat, "Share").click();
  const file = await ui.download(button(ui.chat, "HTML page"), braid.folder);
  await ui.page.goto("about:blank");
  await braid.end();

  await ui.page.setViewportSize({ width: 390, height: 780 });
  await ui.open(pathToFileURL(file).href);
  await expect(ui.card(NAME).getByRole("button")).toHaveCount(0);
  await showTable(ui);
  await button(ui.panel, "column 29").scrollIntoViewIfNeeded();
  await expect(row(ui, 2).getByRole("cell").nth(29)).toBeInViewport();
  expect(await ui.page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  await row(ui, 2).getByRole("link").click();
  await expect(ui.panel).toContainText(`Read ${ticket(2)}`);
});
