// axe in both themes, the keyboard, and a phone.

import { AxeBuilder } from "@axe-core/playwright";
import { bash, call, task, write } from "../support/model.ts";
import { begin, finishSurvey, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const CODE = '// A comment\nfn main() { let n: u8 = 1 + 2; println!("{n}"); }\n';

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe finds nothing serious in the ${colorScheme} theme`, async ({ model, braid, page, ui }) => {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const audit = async (screen: string) => {
      const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const found = serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      expect.soft(found, screen).toEqual([]);
    };
    const todos = [{ content: "Build it", status: "in_progress" }];
    const text = `# Plan\n\n| a | b |\n|---|---|\n| 1 | \`2\` |\n\n- [x] שלום\n\n\`\`\`rust\n${CODE}\`\`\``;
    const colours = bash(String.raw`printf '\033[31mred \033[32mgreen \033[34mblue'`);
    const edit = call("edit_file", { file_path: "main.rs", old_string: "1 + 2", new_string: "3" });
    await model.script({
      Build: [
        {
          reasoning: "Hm.",
          text,
          calls: [call("write_todos", { todos }), ...["Coder", "Asker", "Loser"].map((name) => task(name))],
        },
      ],
      Coder: [{ calls: [write("main.rs", CODE)] }, { calls: [edit, colours] }, { pause: "never", text: "Nearly." }],
      Asker: [{ gate: "ask", calls: [write(".mcp.json", "{}")] }],
      Loser: [{ fail: { status: 400, times: 1 } }],
    });
    await braid.serve();
    await page.goto(braid.origin);
    await expect(page.getByLabel("Token")).toBeVisible();
    await audit("connecting");
    await ui.open(braid.link);
    await audit("a new session");
    await button(ui.chat, "Change provider").click();
    await audit("the provider dialog");
    await page.keyboard.press("Escape");

    await ui.send("Build");
    await Promise.all([model.reached("never"), model.release("ask")]);
    await ui.expectStatus("Asker", "waiting for you");
    await ui.expand(ui.card("Coder"));
    await ui.tab("Coder").click();
    for (const [at, shown] of ["A comment", "1 + 2", "exit 0"].entries()) {
      await ui.slider.fill(String(at + 1));
      await expect(ui.panel).toContainText(shown);
      await audit(`a run, at step ${at + 1}`);
    }
    await button(ui.sessions, "Settings").click();
    await audit("the settings");
  });
}

test("tabs, steps and the message box are reached by keyboard", async ({ model, braid, page, ui }) => {
  await scriptSurvey(model);
  await begin(braid, ui, "Survey the land");
  await finishSurvey(model, ui);
  await ui.tab("Main").press("ArrowRight");
  await expect(ui.tab("North")).toBeFocused();
  await page.keyboard.press("]");
  await expect(ui.selectedTab).toHaveText("South");
  await page.keyboard.press(",");
  await expect(ui.slider).toHaveValue("1");
  await page.keyboard.press("?");
  await expect(ui.dialog).toContainText("Jump to live");
  await page.keyboard.press("Escape");
  await page.keyboard.press("/");
  await expect(ui.message).toBeFocused();
  await page.keyboard.press("Escape");
  await page.keyboard.press("n");
  await expect(ui.chat).toContainText("New session");
  await expect(ui.message).toBeFocused();
  await expect(ui.message).toHaveValue("");
});

test("a phone shows one pane at a time, and never scrolls sideways", async ({ model, braid, page, ui }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  await scriptSurvey(model);
  await begin(braid, ui, `Survey the land ${"x".repeat(200)}`);
  await finishSurvey(model, ui);
  await expect(ui.trajectory).toBeHidden();
  expect(await width()).toBe(390);
  await ui.card("West").getByRole("link", { name: "View in trajectory →" }).click();
  await expect(ui.slider).toBeInViewport();
  await expect(ui.panel).toContainText("Notes of West");
  expect(await width()).toBe(390);
  await button(page.getByRole("navigation", { name: "Panes" }), "Chat").click();
  await expect(ui.message).toBeInViewport();
});
