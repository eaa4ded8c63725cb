// Requests for approval: where they show, what a click answers, and how the answer is marked.

import type { Locator } from "@playwright/test";
import { bash, call, task, unsandboxed, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

/** The ids of the requests that the page answers from now on. */
function answersOf(ui: Workbench): string[] {
  const answers: string[] = [];
  ui.page.on("request", (request) => answers.push(...(/approvals\/(a\d+)/.exec(request.url())?.slice(1) ?? [])));
  return answers;
}

/** Moves the page's stopped clock on in small steps until something shows, so a slow machine changes nothing. */
function stepUntilVisible(ui: Workbench, target: Locator): Promise<void> {
  return expect.poll(() => ui.page.clock.runFor(25).then(() => target.isVisible())).toBe(true);
}

/** Clicks without waiting for the button to be ready, as a hurried person does. */
async function clickAtOnce(ui: Workbench, target: Locator): Promise<void> {
  const box = (await target.boundingBox())!;
  await ui.page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
}

const TWO_ASKERS = {
  "Ask twice": [{ calls: [task("First"), task("Second")] }, { text: "Settled." }],
  First: [{ calls: [write("first.txt", "harmless\n")] }, { text: "Ok." }],
  Second: [{ gate: "second", calls: [bash("rm precious")] }, { text: "Ok." }],
};

test("requests show one at a time, in one place, and any tab can answer", async ({ model, braid, ui }) => {
  await model.script(TWO_ASKERS);
  braid.put("precious", "kept");
  await begin(braid, ui, "Ask twice", "--mode", "ask");
  await expect(ui.approvals).toContainText(/First\s*asks\s*1 of 1.*harmless/);
  await model.release("second");
  await expect(ui.approvals).toContainText(/First\s*asks\s*1 of 2/);
  await expect(ui.approvals).not.toContainText("rm precious");
  await expect(button(ui.page, "Allow once")).toHaveCount(1);
  await expect(ui.page).toHaveTitle(/^\(2\) Waiting for you/);
  await expect(ui.sessions.getByRole("img", { name: "2 waiting for you" })).toBeVisible();
  await button(ui.approvals, "Previous request").click();
  await expect(ui.approvals).toContainText(/Second\s*asks\s*2 of 2/);
  await button(ui.approvals, "Next request").click();

  const other = await ui.inNewTab();
  await button(other.card("Second"), "Show its request ↓").click();
  await expect(other.approvals).toContainText("rm precious");
  await expect(other.approvals).toBeFocused();
  await button(other.approvals, "Allow once").click();
  await ui.expectStatus("Second", "done");
  await ui.expectStatus("First", "waiting for you");
  await button(ui.approvals, "Deny").click();
  for (const view of [ui, other]) {
    await view.expectAnswer("Settled.");
    await expect(view.approvals).toBeHidden();
  }
  expect([braid.file("first.txt"), braid.file("precious")]).toEqual([undefined, undefined]);
});

test("a click answers only a request that was there to be read", async ({ model, braid, ui }) => {
  await model.script(TWO_ASKERS);
  braid.put("precious", "kept");
  const { clock, mouse } = ui.page;
  await clock.install();
  await begin(braid, ui, "Ask twice", "--mode", "ask");
  const answers = answersOf(ui);

  const aimedAt = ui.allowFor("session");
  await aimedAt.hover();
  await expect(aimedAt).toBeEnabled();
  const place = await aimedAt.boundingBox();
  await clock.pauseAt(Date.now() + 10_000);
  await model.release("second");
  await stepUntilVisible(ui, ui.approvals.getByText("1 of 2"));
  expect(await aimedAt.boundingBox()).toEqual(place);

  await aimedAt.dblclick();
  await stepUntilVisible(ui, ui.approvals.getByText("rm precious", { exact: true }));
  await mouse.down();
  await mouse.up();
  await clickAtOnce(ui, button(ui.approvals, "Allow once"));

  await clock.resume();
  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Settled.");
  expect(answers).toEqual(["a1", "a2"]);
  expect([braid.file("first.txt"), braid.file("precious")]).toEqual(["harmless\n", "kept"]);
  await expect(ui.permissions).toHaveText("Ask · 1 allowed");
});

test("when a request is withdrawn, neither a press nor the focus passes to the next", async ({ model, braid, ui }) => {
  await model.script(TWO_ASKERS);
  braid.put("precious", "kept");
  const { keyboard, mouse } = ui.page;
  await begin(braid, ui, "Ask twice", "--mode", "ask");
  const answers = answersOf(ui);
  const allow = button(ui.approvals, "Allow once");
  await expect(allow).toBeEnabled();
  await model.release("second");
  await expect(ui.approvals).toContainText("1 of 2");
  await allow.hover();
  await mouse.down();
  await expect(allow).toBeFocused();

  await braid.api(`sessions/${await ui.sessionId()}/stop`, { sub_agent_task_id: "c1" });
  await expect(ui.approvals).toContainText("rm precious");
  await expect(allow).toBeEnabled();
  await mouse.up();
  await keyboard.press("Enter");
  await keyboard.press("Space");

  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Settled.");
  expect([answers, braid.file("precious")]).toEqual([["a2"], "kept"]);
});

test("a request that came up behind a dialog takes no click as that closes", async ({ model, braid, ui }) => {
  await model.script({ Run: [{ gate: "ask", calls: [bash("touch ran")] }, { text: "Settled." }] });
  await ui.page.clock.install();
  await begin(braid, ui, "Run", "--mode", "ask");
  await ui.permissions.click();
  await model.release("ask");
  await expect(ui.approvals).toBeVisible();
  await ui.page.clock.pauseAt(Date.now() + 10_000);
  await button(ui.dialog, "Close").click();
  await clickAtOnce(ui, button(ui.approvals, "Allow once"));

  await ui.page.clock.resume();
  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Settled.");
  expect(braid.file("ran")).toBeUndefined();
});

test("a long command or diff says how long it is, and can be read whole", async ({ model, braid, ui }) => {
  const lines = Array.from({ length: 31 }, (_, at) => `echo line-${at + 1}`).join("\n");
  const oneLine = `echo ${"word ".repeat(200)}; echo $(echo the-end)`;
  const calls = [bash(lines), bash(oneLine), write("long.txt", `${lines}\n`)];
  await model.script({ Run: [...calls.map((one) => ({ calls: [one] })), { text: "Settled." }] });
  await begin(braid, ui, "Run", "--mode", "ask");

  const wholes = [
    ["31 lines", "echo line-31"],
    [`${oneLine.length} characters`, "the-end"],
    ["31 lines", "echo line-31"],
  ] as const;
  for (const [size, end] of wholes) {
    const showAll = button(ui.approvals, `Show all ${size}`);
    await expect(showAll).toBeVisible();
    await expect(ui.approvals).not.toContainText(end);
    await showAll.click();
    await ui.approvals.getByText(end).scrollIntoViewIfNeeded();
    await expect(ui.approvals.getByText(end)).toBeInViewport();
    await expect(ui.allowFor("project")).toBeInViewport({ ratio: 1 });
    await button(ui.approvals, "Deny").click();
  }
  await ui.expectAnswer("Settled.");
});

test("in a low window, no button to allow shows without the end of the command", async ({ model, braid, ui }) => {
  await ui.page.setViewportSize({ width: 844, height: 320 });
  const command = ["a", "b", "c", "d", "e", "the-end"].map((word) => `echo ${word}`).join("\n");
  await model.script({ Run: [{ calls: [bash(command)] }, { text: "Settled." }] });
  await begin(braid, ui, "Run", "--mode", "ask");
  await expect(ui.approvals).toContainText("the-end");
  await expect(button(ui.approvals, "Allow once")).not.toBeInViewport();
  await button(ui.approvals, "Allow once").scrollIntoViewIfNeeded();
  await expect(ui.approvals.getByText("the-end")).toBeInViewport();
  await expect(button(ui.chat, "Stop all")).toBeInViewport({ ratio: 1 });
  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Settled.");
});

test("edited, answered and denied calls are marked, and none looks like a failure", async ({ model, braid, ui }) => {
  const calls = [bash("echo wrong >> log"), bash("echo unwanted >> log"), write("log", "overwritten\n")];
  await model.script({ Run: [...calls.map((one) => ({ calls: [one] })), { text: "Ran." }] });
  await begin(braid, ui, "Run", "--mode", "ask");

  await button(ui.approvals, "Edit").click();
  await ui.dialog.getByRole("textbox", { name: "Command" }).fill("echo right >> other");
  await button(ui.dialog, "Run edited").click();
  await expect(ui.approvals).toContainText("unwanted");
  await button(ui.approvals, "Respond").click();
  await ui.dialog.getByRole("textbox", { name: "Response" }).fill("Skip that one.");
  await button(ui.dialog, "Respond").click();
  await expect(ui.approvals).toContainText("overwritten");
  expect(await model.lastHeard("Run")).toEqual([expect.stringContaining("Skip that one.")]);
  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Ran.");

  expect([braid.file("other"), braid.file("log")]).toEqual(["right\n", undefined]);
  const steps = ui.transcript.locator(".step");
  await expect(steps).toHaveText([/right >> other\s*edited/, /unwanted >> log\s*answered/, /log\s*denied/]);
  for (const [at, status] of ["done", "not run", "not run"].entries()) await ui.expectStatus(steps.nth(at), status);
  await expect(ui.panel.locator(".tag")).toHaveText("denied");
  await expect(ui.page.getByRole("alert")).toBeHidden();
  await expect(ui.panel.locator(".marks text.failed")).toHaveCount(0);
});

test("a step outside the sandbox is marked, also on what folds it away", async ({ model, braid, ui }) => {
  const plan = (status: string) => call("write_todos", { todos: [{ content: "Look around", status }] });
  await model.script({
    Leave: [
      { calls: [plan("in_progress"), unsandboxed("echo main")] },
      { calls: [task("Leaver"), task("Stayer")] },
      { calls: [plan("completed")] },
      { text: "Back." },
    ],
    Leaver: [{ calls: [bash("echo inside")] }, { calls: [unsandboxed("echo outside")] }, { text: "Ok." }],
    Stayer: [{ calls: [bash("echo inside")] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Leave");
  for (const command of ["echo main", "echo outside"]) {
    await expect(ui.approvals).toContainText(`Run this outside the sandbox?${command}`);
    await button(ui.approvals, "Allow once").click();
  }
  await ui.expectAnswer("Back.");

  await expect(ui.transcript.getByRole("button", { name: "Look around" })).toContainText("unsandboxed");
  await expect(ui.card("Leaver")).toContainText("unsandboxed");
  await expect(ui.card("Stayer")).not.toContainText("unsandboxed");
  await expect(await ui.expand(ui.card("Leaver"))).toHaveText([/^echo inside\d/, /^echo outsideunsandboxed/]);
  await ui.tab("Leaver").click();
  await expect(ui.panel).toContainText("unsandboxed");
  await ui.slider.fill("1");
  await expect(ui.panel).not.toContainText("unsandboxed");
});

test("switching to full access lets the requests that wait go on", async ({ model, braid, ui }) => {
  await model.script({ Run: [{ calls: [bash("echo ran > log")] }, { text: "Ran." }] });
  await begin(braid, ui, "Run", "--mode", "ask");
  await expect(ui.approvals).toBeVisible();
  await ui.chooseMode("Full access");
  await ui.expectAnswer("Ran.");
  await expect(ui.approvals).toBeHidden();
  expect(braid.file("log")).toBe("ran\n");
});

test("a request outlasts a crash", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(FAILED_CONNECTION);
  await model.script({
    Wait: [{ calls: [task("Asker")] }, { text: "Allowed at last." }],
    Asker: [{ calls: [bash("echo ran >> log")] }, { text: "Ok." }],
  });
  await begin(braid, ui, "Wait", "--mode", "ask");
  await expect(ui.approvals).toContainText("echo ran");
  await braid.end("SIGKILL");
  await braid.restart();
  await ui.page.reload();
  await button(ui.approvals, "Allow once").click();
  await ui.expectAnswer("Allowed at last.");
  expect(braid.file("log")).toBe("ran\n");
});
