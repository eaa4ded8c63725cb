// The panes and moving about in them: by link, by keyboard, among many sub-agents and on a phone.

import type { Page } from "@playwright/test";
import { audit } from "../support/audit.ts";
import { background, bash, read, task, write } from "../support/model.ts";
import { begin, finishSurvey, importSteps, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("the chat has the room until the first step, and App shows once there is one", async ({ model, braid, ui }) => {
  braid.put("server.js", 'require("http").createServer((_, answer) => answer.end()).listen(3000);');
  await model.script({
    "": [
      { text: "Hello." },
      { calls: [read("server.js")] },
      { gate: "serve", calls: [background("node server.js")] },
      { text: "Up." },
    ],
  });
  await begin(braid, ui, "Hi");
  await ui.expectAnswer("Hello.");
  await expect(ui.trajectory).toBeHidden();
  expect((await ui.chat.boundingBox())!.width).toBeGreaterThan(1200);
  await ui.send("Serve it");
  await expect(ui.trajectory.locator(".tab-bar button")).toHaveText(["Trajectory", "Changes", "Find"]);
  await model.release("serve");
  await expect(button(ui.trajectory, "App")).toBeVisible();
});

test("Changes is in the address, and live agents do not take it away", async ({ model, braid, page, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  const changes = button(ui.trajectory, "Changes 3");
  await changes.click();
  await finishSurvey(model, ui);
  await expect(changes).toHaveAttribute("aria-pressed", "true");
  await expect(ui.selectedTab).toHaveCount(0);
  await audit(page, "the head of Changes");

  await ui.tab("South").click();
  await expect(ui.panel).toContainText("Notes of South");
  await changes.click();
  await page.reload();
  await expect(changes).toHaveAttribute("aria-pressed", "true");
  expect(page.url()).toMatch(/&tab=c\d+&view=changes$/);
});

test("Find keeps up with the run, knows what a script changed, and takes keys", async ({ model, braid, page, ui }) => {
  braid.put("build.sh", "echo 1 > totals.csv");
  await model.script({
    Go: [{ calls: [task("Builder")] }, { text: "Built." }],
    Builder: [
      { calls: [bash("sh build.sh")] },
      { gate: "typed", calls: [write("totals.md", "# Sum")] },
      { gate: "never" },
    ],
  });
  await begin(braid, ui, "Go", "--mode", "full");
  await model.reached("typed");
  await button(ui.trajectory, "Find").click();
  await ui.dialog.getByRole("searchbox").fill("totals.");
  const found = ui.dialog.getByRole("link");
  await expect(found).toHaveText([/build\.sh→ totals\.csv.*Builder · 1/]);
  await model.release("typed");
  await expect(found).toHaveText([/totals\.csv/, /totals\.md.*Builder · 2/]);
  await audit(page, "Find");

  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
  await expect(found.last()).toBeFocused();
  for (const key of ["ArrowUp", "ArrowUp", "Enter"]) await page.keyboard.press(key);
  await expect(ui.dialog).toBeHidden();
  await expect(ui.slider).toHaveValue("1");
});

test("the focus stays in the pane as its tab and step change", async ({ model, braid, page, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  await finishSurvey(model, ui);
  await ui.tab("South").click();
  await ui.slider.press("[");
  await expect(ui.selectedTab).toHaveText("North");
  await expect(ui.slider).toBeFocused();

  const body = ui.panel.locator("> .step-body");
  await body.press(",");
  await expect(ui.slider).toHaveValue("1");
  await expect(body).toBeFocused();
  await button(page, "Jump to live").press("Enter");
  await expect(ui.selectedTab).toHaveText("Main");
  await expect(body).toBeFocused();
  // Here only the button goes.
  await ui.tab("Main").click();
  await button(page, "Jump to live").press("Enter");
  await expect(body).toBeFocused();
});

test("the bar of a reply that is awaited picks a step that stays", async ({ model, braid, page, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  await page.locator(".lane", { hasText: "North" }).locator('.model[data-step="1"]').dispatchEvent("pointerdown");
  await model.release("North-1");
  await expect(ui.slider).toHaveAttribute("aria-valuetext", "Step 1 of 2");
});

test("among many like sub-agents, tabs differ and the slowest comes first", async ({ model, braid, page, ui }) => {
  const names = Array.from({ length: 12 }, (_, at) => `Migrate module ${at}`);
  await model.script({
    Go: [{ calls: names.map((name, at) => task(name, at === 2 ? "hard" : "easy")) }, { text: "Migrated." }],
    hard: [{ gate: "hard", text: "At last." }],
    easy: [{ text: "Ok." }],
  });
  await begin(braid, ui, "Go", "--max-parallel", "4");
  await expect(ui.chat).toContainText("11 done");
  await model.release("hard");
  await ui.expectAnswer("Migrated.");
  await expect(ui.tab("Migrate module 11")).toHaveText("…11");
  await button(ui.chat, "Slowest first").click();
  const first = ui.dialog.getByRole("link").first();
  await expect(first).toHaveText(/^Migrate module 2.* m?s$/);
  await audit(page, "the sub-agents");
  await button(ui.dialog, "As called").click();
  await expect(first).toContainText("Migrate module 0");
});

test("sending while scrolled up shows the message", async ({ model, braid, page, ui }) => {
  await model.script({ "": [{ text: "A line.\n\n".repeat(80) }, { text: "Again." }] });
  await begin(braid, ui, "Talk");
  await ui.expectAnswer("A line.");
  await ui.transcript.hover();
  await page.mouse.wheel(0, -100_000);
  await expect(ui.said("Talk")).toBeInViewport();
  await ui.send("Once more");
  await expect(ui.transcript.getByText("Again.")).toBeInViewport();
});

test("earlier messages appear above the place that is being read", async ({ braid, page, ui }) => {
  const id = await importSteps(braid, 100);
  await braid.serve();
  await ui.open(`${braid.link}&session=${id}`);
  await expect(ui.transcript.getByText("Thought 100.")).toBeInViewport();
  await ui.transcript.hover();
  await page.mouse.wheel(0, -100_000);
  await expect.poll(() => ui.transcript.evaluate((transcript) => transcript.scrollTop)).toBe(0);
  const top = async () => (await ui.transcript.getByText("Thought 82.").boundingBox())!.y;
  const before = await top();
  await button(ui.chat, "Show earlier messages").click();
  await expect(ui.transcript).toContainText("Thought 62.");
  await expect.poll(async () => Math.abs((await top()) - before)).toBeLessThan(2);
});

/** The controls on show that are too small for a finger. */
function smallTargets(page: Page): Promise<string[]> {
  return page
    .locator(":is(button, a[href], select, input):visible")
    .evaluateAll((controls) =>
      controls
        .filter(
          (control) => Math.min(control.getBoundingClientRect().width, control.getBoundingClientRect().height) < 43.5,
        )
        .map((control) => control.outerHTML),
    );
}

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 844 }, hasTouch: true });

  test("a step's link opens it, either way up, and Back moves between panes", async ({ model, braid, page, ui }) => {
    await scriptSurvey(model);
    await begin(braid, ui, "Survey the land");
    await finishSurvey(model, ui);
    const link = await ui.card("West").getByRole("link").getAttribute("href");
    await page.goto("about:blank");
    await page.goto(`${braid.origin}/${link}&step=2`);
    await expect(ui.panel.getByText("Notes of West")).toBeInViewport();
    await ui.trajectory.getByRole("button", { name: "Timeline" }).click();
    expect(await smallTargets(page)).toEqual([]);

    await page.setViewportSize({ width: 844, height: 390 });
    await expect(ui.panel.getByText("Notes of West")).toBeInViewport();
    expect((await ui.panel.locator("> .step-body").boundingBox())!.height).toBeGreaterThan(150);
    await audit(page, "a phone on its side");

    await button(page.getByRole("navigation", { name: "Panes" }), "Sessions").click();
    await expect(ui.sessions).toBeVisible();
    expect(await smallTargets(page)).toEqual([]);
    await page.goBack();
    await expect(ui.selectedTab).toHaveText("West");
    await page.goBack();
    await ui.expectAnswer("Survey complete.");
    await expect(ui.message).toBeInViewport();
    expect(await smallTargets(page)).toEqual([]);
    await page.goForward();
    await expect(ui.slider).toBeInViewport();
  });
});
