// Agents' questions, and plan mode.

import { audit } from "../support/audit.ts";
import { call, task, write } from "../support/model.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const ask = (question: string, options?: string[]) => ({ calls: [call("ask_user", { question, options })] });
const propose = (plan: string) => ({ calls: [call("propose_plan", { plan })] });

test("a question is answered by a choice, in other words or not at all", async ({ model, braid, ui }) => {
  await model.script({
    Start: [{ calls: [task("Painter"), task("Namer")] }, ask("Anything else?"), { text: "Finished." }],
    Painter: [ask("Which colour?", ["Red", "<b>Blue</b>"]), { text: "Painted." }],
    Namer: [{ gate: "later", ...ask("Which name?", ["Ada", "Bob"]) }, { text: "Named." }],
  });
  await braid.serve("--mode", "full");
  await ui.open(braid.link);
  await ui.send("Start");
  await expect(ui.approvals).toContainText(/Painter.*asks.*Which colour\?.*<b>Blue<\/b>/s);
  await button(ui.approvals, "Something else…").click();
  const answer = ui.approvals.getByRole("textbox", { name: "Your answer" });
  await expect(answer).toBeFocused();
  await ui.page.keyboard.type("Gre");
  await audit(ui.page, "a question");

  // Another request comes and goes, and the page is reloaded.
  await model.release("later");
  await expect(ui.approvals).toContainText("1 of 2");
  await ui.page.keyboard.type("e");
  await button(ui.approvals, "Next request").click();
  await button(ui.approvals, "Bob").click();
  await expect(answer).toHaveValue("Gree");
  await ui.page.reload();
  await answer.press("End");
  await answer.pressSequentially("n\n");

  await expect(ui.approvals).toContainText(/Main.*Anything else\?/s);
  await button(ui.approvals, "Decline").click();
  await ui.expectAnswer("Finished.");
  expect(await model.lastHeard("Painter")).toEqual(["The user answered: Green"]);
  expect(await model.lastHeard("Namer")).toEqual(["The user answered: Bob"]);
  expect((await model.lastHeard("Start"))[0]).toContain("The user gave no answer.");

  const step = await ui.expand(ui.card("Painter"));
  await expect(step).toContainText("Which colour?");
  await ui.expectStatus(step, "done");
  await ui.tab("Painter").click();
  await expect(ui.panel).toContainText(/Which colour\?.*You answered\s*Green/s);
  await audit(ui.page, "an answered question");
});

test("agents only read until the plan is approved, and then have the mode from before", async ({
  model,
  braid,
  ui,
}) => {
  const steps = [{ calls: [write("early", "x")] }, propose("## Steps\n\n1. Paint"), propose("Sand, then paint")];
  await model.script({ Hello: [{ text: "Hi." }, ...steps, { calls: [write("late", "x")] }, { text: "Finished." }] });
  await braid.serve("--mode", "ask");
  await ui.open(braid.link);
  await ui.send("Hello");
  await ui.expectAnswer("Hi.");
  await ui.chooseMode("Plan");
  await ui.send("Paint it");
  await expect(ui.approvals.getByRole("heading", { name: "Steps" })).toBeVisible();
  await expect(ui.approvals).toContainText("agents work in this mode: Ask");
  await audit(ui.page, "a plan");
  await button(ui.approvals, "Keep planning…").click();
  await ui.approvals.getByLabel("What should change?").fill("Sand it first");
  await button(ui.approvals, "Keep planning").click();

  await expect(ui.approvals).toContainText("Sand, then paint");
  expect(await model.lastHeard("Hello")).toEqual([expect.stringContaining("Keep planning. Sand it first")]);
  await expect(ui.permissions).toContainText("Plan");
  await button(ui.approvals, "Edit").click();
  const plan = ui.approvals.getByLabel("The plan, in Markdown");
  await expect(plan).toHaveValue("Sand, then paint");
  await plan.fill("Sand, prime, then paint");
  await audit(ui.page, "a plan being edited");
  await button(ui.approvals, "Approve this version").click();

  await expect(ui.permissions).toContainText("Ask");
  await expect(ui.approvals).toContainText("Change late?");
  expect((await model.lastHeard("Hello"))[0]).toContain("Sand, prime, then paint");
  await button(ui.approvals, "Allow once").click();
  await ui.expectAnswer("Finished.");
  expect([braid.file("early"), braid.file("late")]).toEqual([undefined, "x"]);
});
