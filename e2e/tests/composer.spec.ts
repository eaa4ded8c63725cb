// Writing a message: mentions, commands, recall, the model and the gauge.

import { audit } from "../support/audit.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button, type Workbench } from "../support/workbench.ts";

const options = (ui: Workbench) => ui.chat.getByRole("listbox", { name: "Suggestions" }).getByRole("option");

test("@ completes files and agent types, and the model gets what they name", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Noted." }] });
  braid.put("api/app.js", "listen(3000)");
  braid.put("文档/会议 记录.md", "买梨");
  braid.put(".claude/agents/reviewer.md", "---\nname: reviewer\ndescription: Reviews code\n---\nReview.");
  await braid.serve();
  await ui.open(braid.link);

  await ui.message.pressSequentially("Ask @revi");
  await expect(options(ui)).toHaveText([/reviewer.*Reviews code/, /reviewer.md/]);
  await audit(ui.page, "suggestions");
  await ui.message.press("ArrowUp");
  await expect(ui.message).toHaveAttribute("aria-activedescendant", (await options(ui).last().getAttribute("id"))!);
  await ui.message.press("Escape");
  await expect(options(ui)).toHaveCount(0);
  await expect(ui.message).toBeFocused();
  await ui.message.press("e");
  await ui.message.press("Enter");
  await expect(ui.message).toHaveValue("Ask @agent-reviewer ");
  await ui.message.pressSequentially("about @app.j");
  await ui.message.press("Tab");
  await expect(ui.message).toHaveValue("Ask @agent-reviewer about @api/app.js ");

  await ui.page.keyboard.insertText("和@会议");
  await expect(options(ui)).toHaveCount(1);
  await ui.message.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await options(ui).click();
  await ui.page.keyboard.type("@nobody");
  await ui.message.press("Enter");
  await ui.expectAnswer("Noted.");
  await expect(ui.transcript.locator("mark")).toHaveText(["@agent-reviewer", "@api/app.js", '@"文档/会议 记录.md"']);
  expect((await model.lastHeard("")).join()).toMatch(/sub-agent reviewer.*listen\(3000\).*买梨/s);
});

test("/ offers the project's commands and the built-in ones, and Up recalls @chromium", async ({
  model,
  braid,
  ui,
}) => {
  await model.script({ "": [{ text: "A long answer. ".repeat(60) }, { text: "Noted." }] });
  braid.put(".claude/commands/ship.md", "---\ndescription: Ship it\n---\nRelease $ARGUMENTS");
  await braid.serve("--context-window", "100000");
  await ui.open(braid.link);
  await ui.message.press("/");
  await expect(options(ui)).toContainText(["/compact", "/model", "/new", "Ship it"]);
  await options(ui).last().click();
  await ui.page.keyboard.type("v2\n");
  await ui.expectAnswer("A long answer.");
  expect(await model.lastHeard("")).toEqual(["Release v2"]);
  await ui.send("Second\nmessage");
  await ui.expectAnswer("Noted.");

  for (const [key, text] of [
    ["ArrowUp", "Second\nmessage"],
    ["ArrowUp", "/ship v2"],
    ["ArrowDown", "Second\nmessage"],
    ["ArrowDown", ""],
    ["x", "x"],
    ["ArrowUp", "x"],
  ] as const) {
    await ui.message.press(key);
    await expect(ui.message).toHaveValue(text);
  }
  await ui.page.context().grantPermissions(["clipboard-read"]);
  const copied = () => ui.page.evaluate(() => navigator.clipboard.readText());
  await button(ui.said("/ship v2"), "Copy").click();
  expect(await copied()).toBe("/ship v2");
  await button(ui.transcript, "Copy").last().click();
  expect(await copied()).toBe("Noted.");

  const gauge = ui.chat.getByRole("img", { name: /context was \d+% full: .* of 100k tokens/ });
  await expect(gauge).toHaveText(/^\d+%$/);
  await ui.send("/comp");
  await expect(ui.transcript).toContainText("Context compacted");
  await expect(gauge).toBeHidden();
  await ui.message.fill("/clear Another job");
  await ui.message.press("Enter");
  await expect(ui.transcript).toBeHidden();
  await expect(ui.message).toHaveValue("Another job");
});

test("a compaction can be cancelled, and a mentioned image is shown to the model @chromium", async ({
  model,
  braid,
  ui,
}) => {
  const summary = { gate: "summary", text: "In short." };
  await model.script({ "": [{ text: "A long answer. ".repeat(60) }, { text: "Seen." }] }, { summary });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("A long answer.");
  await ui.send("/compact Keep the fruit");
  await model.reached("summary");
  await button(ui.chat, "Cancel").click();
  await expect(ui.message).toHaveValue("/compact Keep the fruit");
  await ui.page.screenshot({ path: `${braid.folder}/work/shot.png`, clip: { x: 0, y: 0, width: 8, height: 8 } });
  await model.release("summary");

  await ui.send("See @shot.png");
  await ui.expectAnswer("Seen.");
  await expect(ui.transcript).not.toContainText("Context compacted");
  const { messages } = (await model.requests("")).at(-1)!;
  expect(messages.filter(({ images }) => images === 1)).toHaveLength(1);
});

test("the model and the effort are picked from lists", async ({ model, braid, ui }) => {
  const listing = [{ id: "scripted" }, { id: "coder", max_model_len: 64000 }];
  await model.script({ "": [{ text: "Noted." }] }, { listing });
  await braid.serve();
  await ui.open(braid.link);
  await ui.send("/model");
  await ui.dialog.getByRole("combobox", { name: "Model" }).selectOption({ label: "coder · 64k tokens" });
  await ui.dialog.getByRole("combobox", { name: "Effort" }).selectOption("high");
  await audit(ui.page, "session settings");
  await button(ui.dialog, "Save").click();
  await expect(button(ui.chat, "Model: coder · high")).toHaveText("coder · high");
  await ui.send("Go");
  await ui.expectAnswer("Noted.");
  expect(await model.requests("")).toMatchObject([{ body: { model: "coder", reasoning_effort: "high" } }]);
  await expect(ui.chat.getByRole("img", { name: /of 64k tokens/ })).toBeVisible();
});

test("bad settings are explained in the dialog, before and after the session exists", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Noted." }] });
  const refused = async (label: string, value: string, words: string) => {
    const field = ui.dialog.getByRole("textbox", { name: label });
    const before = await field.inputValue();
    await field.fill(value);
    await button(ui.dialog, "Save").click();
    await expect(ui.dialog.getByRole("alert")).toContainText(words);
    await field.fill(before);
  };
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Noted.");
  await button(ui.chat, "Model: scripted").click();
  await refused("Dollars", "2", "The prices of openai-compatible/scripted are not known.");
  await refused("Tokens", "many", "Write the tokens as digits");
  await button(ui.dialog, "Close").click();

  await ui.send("/new");
  await button(ui.chat, "Model: scripted").click();
  await refused("Workspace", "absent", "There is no folder absent on the server.");
  await ui.dialog.getByRole("combobox", { name: "Model" }).selectOption("Type another name…");
  await refused("Name", "coder", "Write the model as provider/name");
  await refused("Name", "nobody/coder", "There is no provider called nobody.");
  await refused("Name", "anthropic/coder", "anthropic is not connected yet.");
  await ui.dialog.getByRole("textbox", { name: "Name" }).fill("openai-compatible/unlisted");
  await button(ui.dialog, "Save").click();
  await expect(button(ui.chat, "Model: unlisted")).toBeVisible();
});
