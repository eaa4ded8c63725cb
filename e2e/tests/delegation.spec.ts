// Following parallel sub-agents in their cards and tabs.

import { call, read, task, write } from "../support/model.ts";
import { begin, expectSurvey, finishSurvey, followSurvey, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("interleaved sub-agents land in their own card and tab, and nowhere else", async ({ model, braid, ui }) => {
  await braid.serve();
  await ui.open(braid.link);
  await expect(ui.message).toBeFocused();
  expect(await ui.address()).not.toContain("token");
  await followSurvey(model, ui);
  await expectSurvey(ui);

  const outsideCards = await ui.transcript.evaluate((transcript) => {
    const copy = transcript.cloneNode(true) as Element;
    copy.querySelectorAll("article, .produced").forEach((card) => card.remove());
    return copy.textContent;
  });
  expect(outsideCards).toContain("Splitting up.");
  expect(outsideCards).not.toMatch(/North|South|West|write_file|read_file/);
});

test("each tab has its own slider, and a pick stays until Jump to live", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await Promise.all([model.release("North-1"), model.release("South-1")]);
  await begin(braid, ui, "Survey the land");
  for (const name of ["North", "South"]) await expect(ui.card(name)).toContainText("2/2");

  await ui.tab("North").click();
  await ui.slider.fill("1");
  await expect(ui.panel).toContainText("North begins.");
  await ui.tab("South").click();
  await expect(ui.slider).toHaveValue("2");
  await expect(ui.panel).toContainText("South checks.");
  await ui.tab("North").click();
  await expect(ui.slider).toHaveValue("1");

  await finishSurvey(model, ui);
  for (const view of [ui, await ui.inNewTab()]) {
    await expect(view.selectedTab).toHaveText("North");
    await expect(view.slider).toHaveValue("1");
  }
  await button(ui.page, "Jump to live").click();
  await expect(ui.selectedTab).toHaveText("Main");
});

test("a bar in the timeline opens its step", async ({ model, braid, ui }) => {
  await braid.serve();
  await ui.open(braid.link);
  await followSurvey(model, ui);
  const lane = ui.page.locator(".lane").filter({ hasText: "North" });
  await lane.locator('.tool[data-step="0"]').dispatchEvent("pointerdown");
  await expect(ui.selectedTab).toHaveText("North");
  await expect(ui.slider).toHaveValue("1");
});

test("two with one description stay apart, and the second queues for its place", async ({ model, braid, ui }) => {
  await model.script({
    Twins: [{ calls: [task("Twin", "elder"), task("Twin", "younger")] }, { text: "Both back." }],
    elder: [{ gate: "elder", calls: [write("elder.txt", "first-born")] }, { text: "Elder done." }],
    younger: [{ calls: [read("missing.txt")] }, { calls: [write("younger.txt", "second-born")] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Twins", "--max-parallel", "1");
  const [elder, younger] = [ui.card("Twin").first(), ui.card("Twin").last()];
  await expect(ui.card("Twin")).toHaveCount(2);
  await ui.expectStatus(elder, "running");
  await ui.expectStatus(younger, "queued");
  await model.release("elder");
  await ui.expectAnswer("Both back.");

  await expect(await ui.expand(elder)).toHaveText([/elder\.txt/]);
  const steps = await ui.expand(younger);
  await expect(steps).toHaveText([/missing\.txt/, /younger\.txt/]);
  await ui.expectStatus(steps.first(), "failed");
  await elder.getByRole("link", { name: "View in trajectory →" }).click();
  await expect(ui.panel).toContainText("first-born");
  await expect(ui.tab("Twin").first()).toHaveAttribute("aria-selected", "true");
});

test("the main agent's todos group the chat, and a sub-agent's change nothing", async ({ model, braid, ui }) => {
  const plan = (...statuses: string[]) =>
    call("write_todos", { todos: statuses.map((status, at) => ({ content: ["Gather", "Write up"][at], status })) });
  await model.script({
    "Plan it": [
      { calls: [plan("in_progress", "pending"), task("Helper")] },
      { calls: [plan("completed", "in_progress")] },
      { pause: "writing", text: "Written up." },
    ],
    Helper: [{ calls: [call("write_todos", { todos: [{ content: "Its own", status: "pending" }] })] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Plan it");
  await expect(ui.transcript).toContainText(/Gather.*Helper.*Write up.*Written up\./);
  await expect(ui.chat).toContainText("Plan 1/2");
  await expect(ui.card("Helper")).toContainText("0/0");
  await expect(ui.chat).not.toContainText("Its own");
});

test("a file shows while it is written, and each step has its context and can be found", async ({
  model,
  braid,
  ui,
}) => {
  await model.script({
    Draft: [{ calls: [task("Poet")] }, { text: "Drafted." }],
    Poet: [{ pause: "writing", chunk: 3, calls: [write("诗.txt", "床前明月光 🌙\n")] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Draft");
  await expect(ui.panel).toContainText("床前明月光 🌙");
  expect(braid.file("诗.txt")).toBeUndefined();
  await model.release("writing");
  await ui.expectAnswer("Drafted.");
  expect(braid.file("诗.txt")).toBe("床前明月光 🌙\n");

  await button(ui.trajectory, "Find").click();
  await ui.dialog.getByRole("searchbox").fill("明月");
  await ui.dialog.getByRole("link").click();
  await expect(ui.selectedTab).toHaveText("Poet");
  await button(ui.panel, "Context").click();
  await expect(ui.panel).toContainText('"content": "Poet"');
});

test("many cards fold into a summary, and every tab can be reached", async ({ model, braid, ui }) => {
  await model.script({}, { workload: { agents: 64, steps: 2, chunks: 3 } });
  await begin(braid, ui, "Fan out");
  await ui.expectAnswer("All done.", 60_000);
  await expect(ui.chat).toContainText("64 done");
  expect(await ui.chat.getByRole("article").count()).toBeLessThan(12);
  await button(ui.trajectory, "All 64").click();
  await ui.dialog.getByRole("searchbox").fill("Worker 63");
  await ui.dialog.getByRole("link").click();
  await expect(ui.tab("Worker 63")).toBeInViewport();
  await expect(ui.panel).toContainText("file 0 of worker 63.");
  await ui.tab("Worker 63").hover();
  await ui.page.mouse.wheel(0, -100_000);
  await expect(ui.tab("Worker 0")).toBeInViewport();
});
