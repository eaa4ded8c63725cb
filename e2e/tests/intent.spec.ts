// What the user chose or typed is what happens: the mode holds, the focus stays, and no text is lost.

import { audit } from "../support/audit.ts";
import { call, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const ask = (question: string, options?: string[]) => ({ calls: [call("ask_user", { question, options })] });
const propose = (plan: string) => ({ calls: [call("propose_plan", { plan })] });

test("a new session's mode outlasts a reload, and full access goes no further", async ({ model, braid, ui }) => {
  await model.script({ "": [{ calls: [write("early", "x")] }, { text: "Finished." }] });
  await braid.serve();
  await ui.open(braid.link);
  await ui.send("/plan");
  await ui.message.fill("Refactor it");
  await ui.page.reload();
  await expect(ui.permissions).toContainText("Plan");
  await ui.message.press("Enter");
  await ui.expectAnswer("Finished.");
  expect(braid.file("early")).toBeUndefined();

  const newSession = ui.page.getByText("New session", { exact: true }).first();
  await newSession.click();
  await expect(ui.permissions).toContainText("Sandbox");
  await ui.chooseMode("Full access");
  await ui.page.reload();
  await expect(ui.permissions).toContainText("Full access");
  await ui.sessions.getByRole("link", { name: /Refactor it/ }).click();
  await expect(ui.permissions).toContainText("Plan");
  await newSession.click();
  await expect(ui.permissions).toContainText("Sandbox");
});

test("a message waits for a change of mode, and comes back if that fails", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/status of 500/);
  await model.script({ "": [{ text: "Hi." }, { calls: [write("early", "x")] }, { text: "Finished." }] });
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Hi.");
  let release: (works: boolean) => void = () => {};
  await ui.page.route("**/api/sessions/*", async (route) => {
    const works = route.request().method() !== "PATCH" || (await new Promise<boolean>((done) => (release = done)));
    await (works ? route.continue() : route.fulfill({ status: 500, json: {} }));
  });
  const pending = ui.chat.getByRole("list", { name: "Not sent yet" });
  await ui.send("/plan refactor it");
  await expect(pending).toContainText(/refactor it\s*Waiting its turn/);
  release(false);
  await expect(ui.page.getByRole("alert")).toContainText("so your message was not sent");
  await expect(ui.message).toHaveValue("/plan\nrefactor it");

  await ui.message.press("Enter");
  await expect(pending).toContainText("Waiting its turn");
  release(true);
  await ui.expectAnswer("Finished.");
  expect(braid.file("early")).toBeUndefined();
});

test("edits are kept, and resending past a plan's approval plans again", async ({ model, braid, ui }) => {
  await model.script({
    First: [propose("Paint"), { text: "Finished." }],
    Second: [{ calls: [write("early", "x")] }, { text: "Again." }],
  });
  await begin(braid, ui, "/plan First");
  await button(ui.approvals, "Edit").click();
  await ui.approvals.getByLabel("The plan, in Markdown").fill("Sand first");
  await button(ui.approvals, "Back").click();
  await expect(ui.approvals).toContainText("Sand first");
  await audit(ui.page, "an edited plan");
  await button(ui.approvals, "Approve your version").click();
  await ui.expectAnswer("Finished.");
  expect((await model.lastHeard("First"))[0]).toContain("Sand first");
  await expect(ui.message).toBeFocused();

  await button(ui.said("First"), "Edit").click();
  await ui.dialog.getByLabel("Your message").fill("Second");
  await ui.page.keyboard.press("Escape");
  await button(ui.said("First"), "Edit").click();
  await expect(ui.dialog.getByLabel("Your message")).toHaveValue("Second");
  await expect(ui.dialog).toContainText("the mode returns to Plan");
  await audit(ui.page, "a kept edit");
  await button(ui.dialog, "Resend").click();
  await ui.expectAnswer("Again.");
  await expect(ui.permissions).toContainText("Plan");
  await expect(ui.message).toBeFocused();
  expect(braid.file("early")).toBeUndefined();
});

test("the message box answers the main agent, but not with what was begun before", async ({ model, braid, ui }) => {
  const steps = [ask("Which?", ["A", "B"]), ask("Name?"), { gate: "later", ...ask("Colour?") }, propose("Paint")];
  await model.script({ Go: [...steps, { text: "Finished." }] });
  await begin(braid, ui, "Go");
  await button(ui.approvals, "A").click();
  await expect(ui.approvals).toContainText("Name?");
  await expect(ui.message).toHaveAttribute("placeholder", "Answer the question");
  await ui.page.keyboard.type("anna\n");
  await model.reached("later");
  expect(await model.lastHeard("Go")).toEqual(["The user answered: anna"]);

  await ui.message.fill("By the way");
  await model.release("later");
  await expect(button(ui.chat, "Make this your answer")).toBeVisible();
  await audit(ui.page, "a draft from before the question");
  await ui.message.press("Enter");
  await expect(ui.said("By the way")).toContainText("Queued");
  await button(ui.said("By the way"), "Withdraw").dblclick();
  await expect(ui.message).toHaveValue("By the way");
  await expect(ui.message).toBeFocused();
  await ui.page.locator(".inbox").press("n");
  await button(ui.chat, "Make this your answer").click();
  await ui.page.keyboard.press("Enter");
  await expect(ui.approvals).toContainText("Paint");
  expect(await model.lastHeard("Go")).toEqual(["The user answered: By the way"]);

  const notes = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Blue") };
  await ui.page.locator("input[type=file]").setInputFiles(notes);
  await ui.message.fill("See my notes");
  await expect(ui.chat).toContainText("This goes as your comment on the plan.");
  await ui.message.press("Enter");
  await ui.expectAnswer("Finished.");
  const { messages } = (await model.requests("Go")).at(-1)!;
  expect(JSON.stringify(messages)).toMatch(/Keep planning\. See my notes.*notes\.txt/);
});

test("the focus passes to the next request's field, and on a touch screen to no field", async ({
  model,
  braid,
  ui,
}) => {
  const calls = [ask("One?", ["A"]), ask("Two?"), ask("Three?", ["C"])].flatMap((step) => step.calls);
  await model.script({ Go: [{ calls }, { text: "Finished." }] });
  await begin(braid, ui, "Go");
  await expect(ui.approvals).toContainText("1 of 3");
  await button(ui.approvals, "A").click();
  await expect(ui.approvals.getByRole("textbox")).toBeFocused();
  await ui.page.keyboard.type("B\n");
  await expect(ui.approvals).toBeFocused();
  const choice = button(ui.approvals, "C");
  await expect(choice).toBeEnabled();
  await choice.focus();
  await choice.dispatchEvent("pointerdown", { pointerType: "touch" });
  await choice.dispatchEvent("click");
  await ui.expectAnswer("Finished.");
  await expect(ui.page.locator(".composer")).toBeFocused();
});

test("an edited message has only the images that it still mentions", async ({ model, braid, ui }) => {
  await model.script({ See: [{ text: "Seen." }] });
  await braid.serve();
  await ui.open(braid.link);
  for (const [name, width] of Object.entries({ private: 8, right: 20 })) {
    await ui.page.screenshot({ path: `${braid.folder}/work/${name}.png`, clip: { x: 0, y: 0, width, height: 8 } });
  }
  await ui.send("See @private.png now");
  await ui.expectAnswer("Seen.");
  await button(ui.said("See"), "Edit").click();
  await ui.dialog.getByLabel("Your message").fill("See @right.png now");
  await button(ui.dialog, "Resend").click();
  await expect.poll(async () => (await model.requests("See")).length).toBe(2);
  const { messages } = (await model.requests("See")).at(-1)!;
  expect(messages.reduce((sum, { images }) => sum + images, 0)).toBe(1);
  expect(JSON.stringify(messages)).not.toContain("private.png");
});

test("a draft that one tab sends leaves the other", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Hi." }, { text: "Noted." }] });
  await begin(braid, ui, "Hello");
  await ui.expectAnswer("Hi.");
  await ui.message.fill("Once");
  const other = await ui.inNewTab();
  await expect(other.message).toHaveValue("Once");
  await other.message.press("Enter");
  await expect(ui.message).toHaveValue("");
});

test("a draft follows from the demo to a real model, whose test holds for one key", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Real." }] }, { summary: { text: "Ok." } });
  await braid.serveWithoutModel();
  await ui.open(braid.link);
  await button(ui.chat, "Run the demo").click();
  await expect(ui.message).toBeFocused();
  await expect(ui.transcript).toBeVisible();
  await ui.page.keyboard.type("My own job");
  await button(ui.chat, "Use a real model").click();
  await ui.dialog.getByLabel("Provider").selectOption("openai-compatible");
  await ui.dialog.getByLabel("Address").fill(model.url);
  await ui.dialog.getByLabel("Model").fill("scripted");
  await button(ui.dialog, "Test connection").click();
  await expect(ui.dialog).toContainText("The model answered.");
  await ui.dialog.getByLabel("API key").fill("another-key");
  await expect(ui.dialog).not.toContainText("The model answered.");
  await button(ui.dialog, "Save").click();
  await expect(ui.transcript).toBeHidden();
  await expect(ui.message).toHaveValue("My own job");
  await expect(ui.message).toBeFocused();
});
