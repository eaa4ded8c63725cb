// What a new user meets: the demo, connecting a provider, and the settings.

import { readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { call } from "../support/model.ts";
import { EVERYTHING_SERVER } from "../support/programs.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("without a model, the demo asks a question and analyses the sales file with three sub-agents", async ({
  braid,
  ui,
}) => {
  await braid.serveWithoutModel();
  await ui.open(braid.link);
  await button(ui.chat, "Run the demo").click();
  await expect(ui.chat).toContainText("scripted model");
  await button(ui.approvals, "By number of orders").click({ timeout: 30_000 });
  await expect(ui.chat.locator("article.running")).toHaveCount(3, { timeout: 30_000 });
  await expect(ui.chat.locator("article.done")).toHaveCount(3, { timeout: 60_000 });
  await ui.expectAnswer(/report\.md/, 30_000);
  await ui.expectAnswer(/of the orders.*Review.*Undo this turn/s);
  await expect(ui.selectedTab).toHaveText("Main");

  await ui.transcript.getByRole("button", { name: /^report\.md ·/ }).click();
  await expect(ui.dialog.getByRole("table").first()).toBeVisible();
  const chart = ui.dialog.locator("img").first();
  await expect.poll(() => chart.evaluate((image: HTMLImageElement) => image.naturalWidth)).toBeGreaterThan(0);
  expect(readdirSync(path.join(braid.folder, "work"))).toEqual([]);

  await button(ui.dialog, "Close").click();
  await button(ui.transcript, "Review").click();
  await expect(ui.trajectory).toContainText("report.md");
  await button(ui.transcript, "Undo this turn").click();
  await button(ui.dialog, "Undo").click();
  await expect(ui.transcript).toContainText("You undid a turn");

  await button(ui.chat, "More").click();
  await button(ui.chat, "Delete").click();
  await expect(ui.dialog).toContainText("So does the demo's scratch folder");
});

test("a provider is connected in the page, and its key never comes back", async ({ model, braid, ui, allowed }) => {
  allowed.errors.push(/status of (400|422|502)/);
  const key = "the-right-key-of-this-test";
  await model.script({ "": [{ text: "Hello from the model." }] }, { api_key: key, summary: { text: "Ok." } });
  await braid.serveWithoutModel();
  await ui.open(braid.link);
  await button(ui.chat, "Connect a provider").click();
  await ui.dialog.getByLabel("Provider").selectOption("openai-compatible");
  await ui.dialog.getByLabel("Address").fill(model.url);
  await ui.dialog.getByLabel("API key").fill("a-wrong-key");
  await button(ui.dialog, "List models").click();
  await expect(ui.dialog.getByRole("alert")).toContainText(/key/i);

  await ui.dialog.getByLabel("API key").fill(` ${key} `);
  await button(ui.dialog, "List models").click();
  await ui.dialog.getByRole("combobox", { name: "Listed by the provider" }).selectOption("scripted");
  await button(ui.dialog, "Test connection").click();
  await expect(ui.dialog.locator(".success")).toBeVisible();
  await button(ui.dialog, "Save").click();
  await expect(ui.dialog).toBeHidden();
  await ui.send("Hello");
  await ui.expectAnswer("Hello from the model.");

  const kept = await ui.page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  expect(kept + JSON.stringify(await braid.api("setup"))).not.toContain(key);
  const files = readdirSync(braid.folder, { recursive: true, encoding: "utf8" }).map((name) =>
    path.join(braid.folder, name),
  );
  const holders = files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(key));
  expect(holders.map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
});

test("settings show what was found, and an MCP server runs only once it is trusted", async ({ model, braid, ui }) => {
  const servers = {
    all: { command: process.execPath, args: [EVERYTHING_SERVER] },
    marker: { command: "touch", args: ["ran"] },
  };
  braid.put(".mcp.json", JSON.stringify({ mcpServers: servers }));
  braid.put(".claude/agents/adder.md", "---\ndescription: Use when: adding\ntools: mcp__all\n---\nYou add.");
  braid.put("AGENTS.md", "Always use tabs.");
  braid.put(".claude/agents/broken.md", "---\nname: broken\n");
  braid.put(".claude/skills/tea/SKILL.md", "---\ndescription: Brews tea\n---\nSteep for three minutes.");
  const delegate = call("task", { description: "Adder", prompt: "Two and three", subagent_type: "adder" });
  await model.script({
    "Use them": [{ calls: [call("skill", { name: "tea" }), delegate] }, { text: "Used." }],
    "Two and three": [{ calls: [call("mcp__all__get-sum", { a: 2, b: 3 })] }, { text: "Five." }],
  });
  await braid.serve();
  await ui.open(braid.link);
  await button(ui.sessions, "Settings").click();
  await expect(ui.dialog).toContainText(/Use when: adding.*broken\.md.*no closing line.*Brews tea/);
  await button(ui.dialog, "Close").click();
  await expect(ui.chat).toContainText("touch ran");
  expect(braid.file("ran")).toBeUndefined();

  await button(ui.chat, "Trust this workspace").click();
  await expect(ui.chat).not.toContainText("not trusted");
  await ui.send("Use them");
  await expect(ui.approvals).toContainText(/Adder.*get-sum.*"a": 2/);
  await button(ui.approvals, "Allow once").click();
  await ui.expectAnswer("Used.");
  expect((await model.requests("Use them"))[0]!.system).toContain("Always use tabs.");
  expect(await model.lastHeard("Two and three")).toEqual(["The sum of 2 and 3 is 5."]);
  expect((await model.lastHeard("Use them"))[0]).toBe("Steep for three minutes.");
  await button(ui.sessions, "Settings").click();
  await expect(ui.dialog).toContainText(/marker.*It did not start/);
});

test("Trust covers only what the page showed", async ({ braid, ui }) => {
  const agent = (model: string) => braid.put(".claude/agents/a.md", `---\ndescription: d\nmodel: ${model}\n---\n`);
  agent("openai/shown");
  await braid.serve();
  await ui.open(braid.link);
  await expect(ui.chat).toContainText('Use the model openai/shown for the agent type "a"');
  agent("openai/swapped");
  await button(ui.chat, "Trust this workspace").click();
  await expect(ui.page.getByRole("alert")).toContainText("has changed");
  await button(ui.page, "Dismiss").click();
  await expect(ui.chat).toContainText("openai/swapped");
  await button(ui.chat, "Trust this workspace").click();
  await expect(ui.chat).not.toContainText("not trusted");
});

test("mode and budget are chosen per session", async ({ model, braid, ui }) => {
  const attempt = call("write_file", { file_path: "new.txt", content: "x" });
  await model.script({ Try: [{ calls: [attempt] }, { text: "It was refused." }] });
  await braid.serve();
  await ui.open(braid.link);
  await ui.chooseMode("Read-only");
  await button(ui.chat, "Model: scripted").click();
  await ui.dialog.getByLabel("Tokens a run may use").fill("10");
  await button(ui.dialog, "Save").click();
  await expect(ui.dialog).toBeHidden();
  await ui.send("Try");
  await expect(ui.transcript).toContainText(/Paused.*budget/);
  await button(ui.transcript, "Continue").click();
  await ui.expectAnswer("It was refused.");
  expect(braid.file("new.txt")).toBeUndefined();
});
