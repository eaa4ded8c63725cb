// Approvals, steering and Stop.

import type { Locator } from "@playwright/test";
import { bash, read, task, write } from "../support/model.ts";
import { begin, finishSurvey, REGIONS, scriptSurvey } from "../support/stories.ts";
import { expect, FAILED_CONNECTION, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("of two requests, only the allowed one runs, once, whichever tab answers", async ({ model, braid, ui }) => {
  await model.script({
    "Ask twice": [{ calls: [task("First"), task("Second")] }, { text: "Settled." }],
    First: [{ calls: [write("first.txt", "a new line\n")] }, { text: "Denied, then." }],
    Second: [{ gate: "second", calls: [bash("echo ran >> second.txt")] }, { text: "It ran." }],
  });
  await begin(braid, ui, "Ask twice", "--mode", "ask");
  await ui.tab("Main").click();
  await expect(ui.approvals).toContainText(/First.*a new line/);
  await model.release("second");
  await expect(ui.approvals).toContainText(/Second.*echo ran >> second\.txt/);
  await expect(ui.page).toHaveTitle(/^\(2\) Waiting for you/);
  await expect(ui.sessions.getByRole("img", { name: "2 waiting for you" })).toBeVisible();

  const other = await ui.inNewTab();
  await button(other.card("Second"), "Allow once").click();
  await ui.expectStatus("Second", "done");
  await ui.expectStatus("First", "waiting for you");
  await button(ui.approvals, "Deny").click();
  for (const view of [ui, other]) {
    await view.expectAnswer("Settled.");
    await expect(view.approvals).toBeHidden();
  }
  expect([braid.file("first.txt"), braid.file("second.txt")]).toEqual([undefined, "ran\n"]);
});

test("a click answers only a request that was there to be read", async ({ model, braid, ui }) => {
  await model.script({
    "Ask twice": [{ calls: [task("First"), task("Second")] }, { text: "Settled." }],
    First: [{ calls: [write("first.txt", "harmless\n")] }, { text: "Ok." }],
    Second: [{ gate: "second", calls: [bash("rm precious")] }, { text: "Ok." }],
  });
  braid.put("precious", "kept");
  const { clock, mouse } = ui.page;
  await clock.install();
  await begin(braid, ui, "Ask twice", "--mode", "ask");
  const answers: string[] = [];
  ui.page.on("request", (request) => answers.push(...(/approvals\/(a\d+)/.exec(request.url())?.slice(1) ?? [])));
  const request = (words: string) => ui.approvals.locator(".request", { hasText: words });
  const clickAtOnce = async (target: Locator) => {
    const box = (await target.boundingBox())!;
    await mouse.click(box.x + box.width / 2, box.y + box.height / 2);
  };
  // The page's time stands still but for these steps, so a slow machine changes nothing.
  const stepUntil = (done: () => Promise<boolean>) => expect.poll(() => clock.runFor(25).then(done)).toBe(true);

  const aimedAt = button(request("harmless"), "Allow for this session");
  await aimedAt.hover();
  await expect(aimedAt).toBeEnabled();
  const place = await aimedAt.boundingBox();
  await clock.pauseAt(Date.now() + 10_000);
  await model.release("second");
  await stepUntil(() => request("rm precious").isVisible());
  expect(await aimedAt.boundingBox()).toEqual(place);
  await clickAtOnce(button(ui.card("Second"), "Allow once"));

  await clock.runFor(1000);
  await aimedAt.dblclick();
  await stepUntil(() => request("harmless").isHidden());
  expect(await button(request("rm precious"), "Allow for this session").boundingBox()).toEqual(place);
  await mouse.down();
  await mouse.up();

  await clock.resume();
  await button(ui.approvals, "Deny").click();
  await ui.expectAnswer("Settled.");
  expect(answers).toEqual(["a1", "a2"]);
  expect([braid.file("first.txt"), braid.file("precious")]).toEqual(["harmless\n", "kept"]);
});

test("a request can be edited, answered in words, or allowed for the session", async ({ model, braid, ui }) => {
  const commands = ["wrong", "unwanted", "third", "fourth"].map((word) => ({ calls: [bash(`echo ${word} >> log`)] }));
  await model.script({ Run: [...commands, { text: "Ran." }] });
  await begin(braid, ui, "Run", "--mode", "ask");

  await button(ui.approvals, "Edit").click();
  await ui.dialog.getByRole("textbox", { name: "Command" }).fill("echo right >> log");
  await button(ui.dialog, "Run edited").click();
  await expect(ui.approvals).toContainText("unwanted");
  await button(ui.approvals, "Respond").click();
  await ui.dialog.getByRole("textbox", { name: "Response" }).fill("Skip that one.");
  await button(ui.dialog, "Respond").click();
  await expect(ui.approvals).toContainText("third");
  expect(await model.lastHeard("Run")).toEqual([expect.stringContaining("Skip that one.")]);
  await button(ui.approvals, "Allow for this session").click();

  await ui.expectAnswer("Ran.");
  expect(braid.file("log")).toBe("right\nthird\nfourth\n");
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

test("one sub-agent is steered and one stopped, and the parent learns of both", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  for (const name of REGIONS) await model.reached(`${name}-1`);

  await ui.tab("North").click();
  await button(ui.panel, "Message").click();
  await ui.dialog.getByRole("textbox").fill("Mind the river.");
  await button(ui.dialog, "Send").click();
  await expect(ui.card("North")).toContainText("message queued");
  await ui.expand(ui.card("South"));
  await button(ui.card("South"), "Stop").click();
  await ui.expectStatus("South", "cancelled");
  await ui.send("Add a map.");
  await expect(ui.transcript).toContainText(/Add a map\.\s*Queued/);

  await finishSurvey(model, ui);
  await expect(ui.transcript).not.toContainText("Queued");
  expect(await model.lastHeard("North")).toContainEqual(expect.stringContaining("Mind the river."));
  const heard = [/Mind the river\./, /stopped/i, /West is surveyed\./, /Add a map\./];
  expect(await model.lastHeard("Survey the land")).toEqual(heard.map((words): unknown => expect.stringMatching(words)));
});

test("after Stop, a reload and a new message, the old cards still say cancelled", async ({ model, braid, ui }) => {
  await model.script({
    Start: [{ calls: [task("Quick"), task("Slow")] }, { text: "Going on without it." }],
    Quick: [{ text: "Quick result." }],
    Slow: [{ calls: [bash("echo $((6 * 7)) so far; sleep 600; touch late")] }],
  });
  await begin(braid, ui, "Start", "--mode", "full");
  await ui.expectStatus("Quick", "done");
  await expect(ui.panel).toContainText("42 so far");
  await button(ui.chat, "Stop all").click();
  await ui.expectStatus("Slow", "cancelled");
  const stopped = await ui.card("Slow").innerText();

  await ui.page.reload();
  await ui.send("Carry on.");
  await ui.expectAnswer("Going on without it.");
  await expect(ui.card("Slow")).toHaveText(stopped, { useInnerText: true });
  expect((await model.lastHeard("Start"))[0]).toContain("Quick result.");
  expect(braid.file("late")).toBeUndefined();
});

test("a failed run says why, and Retry goes on", async ({ model, braid, ui }) => {
  await model.script({ Hello: [{ fail: { status: 401, times: 1 }, text: "Hello again." }] });
  await begin(braid, ui, "Hello");
  await expect(ui.chat.getByRole("alert")).toContainText(/key/i);
  await button(ui.chat, "Retry").click();
  await ui.expectAnswer("Hello again.");
});

test("an agent paused beside a waiting sibling goes on when the budget is raised", async ({ model, braid, ui }) => {
  await model.script({
    Spend: [{ calls: [task("Asker"), task("Reader")] }, { text: "Both are back." }],
    Asker: [{ calls: [bash("echo ran >> log")] }, { text: "It ran." }],
    Reader: [{ gate: "read", calls: [read("notes.txt")] }, { text: "It is read." }],
  });
  const limitTokens = async (opener: Locator, tokens: string) => {
    await opener.click();
    await ui.dialog.getByLabel("Tokens a run may use").fill(tokens);
    await button(ui.dialog, "Save").click();
    await expect(ui.dialog).toBeHidden();
  };
  braid.put("notes.txt", "Notes\n");
  await begin(braid, ui, "Spend", "--mode", "ask");
  await ui.expectStatus("Asker", "waiting for you");
  await model.reached("read");
  await limitTokens(button(ui.chat, "Model: scripted"), "10");
  await model.release("read");

  await ui.expectStatus("Reader", "paused");
  await expect(ui.card("Reader")).toContainText("Paused. This run has used its budget of 10 tokens.");
  await ui.expectStatus("Asker", "waiting for you");

  await limitTokens(button(ui.transcript, "Change budget"), "1000000");
  await ui.expectStatus("Reader", "done");
  await expect(ui.transcript).not.toContainText("paused");
  await button(ui.approvals, "Allow once").click();
  await ui.expectAnswer("Both are back.");
  expect(braid.file("log")).toBe("ran\n");
});
