// Steering, Stop, and going on after a failure or a pause.

import type { Locator } from "@playwright/test";
import { bash, read, task } from "../support/model.ts";
import { begin, finishSurvey, REGIONS, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("one sub-agent is steered and one stopped, and the parent learns of both", async ({ model, braid, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  for (const name of REGIONS) await model.reached(`${name}-1`);

  await ui.tab("North").click();
  await button(ui.panel, "Message").click();
  await ui.dialog.getByRole("textbox").fill("Mind the river.");
  await ui.page.keyboard.press("Escape");
  await button(ui.panel, "Message").click();
  await expect(ui.dialog.getByRole("textbox")).toHaveValue("Mind the river.");
  await button(ui.dialog, "Send").click();
  await expect(ui.card("North")).toContainText("message queued");
  await button(ui.panel, "Message").click();
  await expect(ui.dialog.getByRole("textbox")).toHaveValue("");
  await ui.page.keyboard.press("Escape");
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

test("a provider that runs out of credit pauses its agents until Continue", async ({ model, braid, ui }) => {
  await model.script({
    Spend: [{ calls: [task("Writer")] }, { text: "It is back." }],
    Writer: [{ calls: [bash("echo ran >> log")] }, { text: "It ran.", fail: { status: 402, times: 1 } }],
  });
  await begin(braid, ui, "Spend");
  await ui.expectStatus("Writer", "paused");
  await button(ui.chat, "Continue").click();
  await ui.expectAnswer("It is back.");
  await ui.expectStatus("Writer", "done");
  expect(braid.file("log")).toBe("ran\n");
});
