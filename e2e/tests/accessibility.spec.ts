// axe in both themes, the keyboard, and a phone.

import { audit } from "../support/audit.ts";
import { background, bash, call, task, unsandboxed, write } from "../support/model.ts";
import { begin, finishSurvey, scriptSurvey } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

const CODE = '// A comment\nfn main() { let n: u8 = 1 + 2; println!("{n}"); }\n';

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe finds nothing serious in the ${colorScheme} theme`, async ({ model, braid, page, ui }) => {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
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
    await audit(page, "connecting");
    await ui.open(braid.link);
    await audit(page, "a new session");
    await button(ui.chat, "Change provider").click();
    await audit(page, "the provider dialog");
    await page.keyboard.press("Escape");

    await ui.send("Build");
    await Promise.all([model.reached("never"), model.release("ask")]);
    await ui.expectStatus("Asker", "waiting for you");
    await ui.expand(ui.card("Coder"));
    await ui.tab("Coder").click();
    for (const [at, shown] of ["A comment", "1 + 2", "exit 0"].entries()) {
      await ui.slider.fill(String(at + 1));
      await expect(ui.panel).toContainText(shown);
      await audit(page, `a run, at step ${at + 1}`);
    }
    await button(ui.sessions, "Settings").click();
    await audit(page, "the settings");
  });

  for (const width of [1440, 390]) {
    test(`requests, processes and grants pass axe and fit ${width} px, in the ${colorScheme} theme`, async ({
      model,
      braid,
      page,
      ui,
    }) => {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize({ width, height: 844 });
      const check = async (screen: string) => {
        await audit(page, screen);
        expect(await page.evaluate(() => document.documentElement.scrollWidth), screen).toBe(width);
      };
      braid.put("server.js", 'require("http").createServer().listen(3000, () => console.log("Listening."));');
      const script = Array.from({ length: 31 }, (_, at) => `git config --get some.rather-long.key${at}`).join("\n");
      await model.script({
        Work: [
          { calls: [background("node server.js")] },
          { calls: [unsandboxed("git init -q && git status")] },
          { calls: [unsandboxed("rm -r build")] },
          { calls: [task("Configure"), task("Install")] },
        ],
        Configure: [{ calls: [unsandboxed("git status")] }, { calls: [unsandboxed(script)] }],
        Install: [{ gate: "install", calls: [bash("npm view x --registry http://registry.invalid/")] }],
      });
      await begin(braid, ui, "Work");
      await ui.allowFor("project").click();
      await expect(ui.approvals).toContainText("rm -r build");
      await button(ui.approvals, "Deny").click();
      await expect(ui.approvals).toContainText("Configure");
      await model.release("install");
      await expect(ui.approvals).toContainText("1 of 2");
      await expect(button(ui.processes, "Open")).toBeEnabled();
      await check("a long command");
      await button(ui.approvals, "Show all 31 lines").click();
      await check("all of it");
      await expect(button(ui.chat, "Send")).toBeInViewport({ ratio: 1 });
      await button(ui.approvals, "Next request").click();
      await expect(button(ui.approvals, "Deny")).toBeEnabled();
      await check("a host");
      await ui.permissions.click();
      await expect(button(ui.dialog, "Revoke")).toHaveCount(2);
      await check("the permissions");
      await page.keyboard.press("Escape");
      await button(ui.processes, "Log").click();
      await expect(ui.panel).toContainText("Listening.");
      await check("a log");
    });
  }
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
