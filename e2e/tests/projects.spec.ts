// Knowing where you are: projects, the git branch, what is unread, notifications and the language.

import { execFileSync } from "node:child_process";
import path from "node:path";
import type { BrowserContext, Page } from "@playwright/test";
import { audit } from "../support/audit.ts";
import { bash, write } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test("a folder is picked, and its sessions are grouped under its name", async ({ model, braid, page, ui, allowed }) => {
  allowed.errors.push(/status of 400/);
  await model.script({ "": [{ calls: [write("made.txt", "here")] }, { text: "Made." }] });
  braid.put("../other/笔记 & notes/.braid/config.toml", 'mode = "full"');
  braid.put("../other/a file", "");
  await begin(braid, ui, "First");
  await ui.expectAnswer("Made.");

  await button(ui.sessions, "Open a folder…").click();
  const [field, folders] = [ui.dialog.getByRole("textbox"), ui.dialog.getByRole("group").getByRole("button")];
  await button(ui.dialog, "Parent folder").click();
  await expect(folders).toHaveText(["Parent folder", "home", "other", "work"]);
  await audit(page, "the folder picker");
  await field.fill("/absent");
  await field.press("Enter");
  await expect(ui.dialog.getByRole("alert")).toContainText("no folder at /absent");
  await field.fill("../OT");
  await expect(folders).toHaveText(["Parent folder", "other"]);
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(folders).toHaveText(["Parent folder", "笔记 & notes"]);
  await folders.last().click();
  await page.keyboard.press("Enter");

  await expect(button(ui.chat, "Trust this workspace")).toBeVisible();
  await page.reload();
  await expect(ui.chat.locator(".titles")).toHaveText("New session笔记 & notes");
  await ui.send("Second");
  await ui.expectAnswer("Made.");
  expect(braid.file("../other/笔记 & notes/made.txt")).toBe("here");

  await button(ui.sessions, "Start a session in 笔记 & notes").click();
  await ui.send("Third");
  const listed = (name: string) => ui.sessions.getByRole("group", { name }).getByRole("link");
  await expect(listed("笔记 & notes")).toHaveText(["Third", "Second"]);
  await expect(listed("work")).toHaveText(["First"]);

  // A link from elsewhere does not choose the folder.
  await page.goto(`${braid.origin}/#workspace=${encodeURIComponent(braid.env.HOME)}`);
  await expect(ui.chat.locator(".titles")).toHaveText("New sessionwork");
  expect(page.url()).not.toContain("workspace");
});

test("the header follows the branch that a command or the user checks out", async ({ model, braid, ui }) => {
  const cwd = path.dirname(braid.put("a.txt", ""));
  const git = (line: string) => execFileSync("git", line.split(" "), { cwd, env: braid.env, encoding: "utf8" });
  git("init -q -b main");
  git("-c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First");
  await model.script({ "": [{ gate: "go", calls: [bash("git switch -c feature/pins")] }, { pause: "never" }] });
  await begin(braid, ui, "Branch off", "--mode", "full");
  const header = ui.chat.locator(".titles");
  await expect(header).toContainText("work · main");
  await model.release("go");
  await expect(header).toContainText(/work · feature\/pins · \S+ tokens/);
  git("checkout -q --detach");
  await expect(header).toContainText(`detached at ${git("rev-parse HEAD").slice(0, 7)}`);
});

test("sessions keep their rows, and one that ends out of sight is unread until it is opened", async ({
  model,
  braid,
  page,
  ui,
}) => {
  await model.script({ Slow: [{ gate: "slow", text: "Late." }], "": [{ text: "Noted." }] });
  await braid.serve();
  await braid.begin("Old");
  await expect.poll(() => braid.api("sessions")).toMatchObject([{ status: "idle" }]);
  await ui.open(braid.link);
  await ui.send("Slow");
  await model.reached("slow");
  await button(ui.sessions, "New session").click();
  await ui.send("Watched");
  await ui.expectAnswer("Noted.");
  await button(ui.sessions, "New session").click();

  await model.release("slow");
  const unread = ui.sessions.getByRole("link", { name: "unread" });
  await expect(unread).toHaveText(["Slow"]);
  await expect(ui.sessions.getByRole("link")).toHaveText(["Watched", "Slow", "Old"]);
  await audit(page, "an unread session");
  await page.reload();
  await unread.click();
  await expect(unread).toHaveCount(0);
});

/** Notes what the tabs hand to the browser's own notifications, which a test cannot see or click. */
async function watchNotifications(context: BrowserContext): Promise<string[]> {
  const shown: string[] = [];
  await context.exposeFunction("noteShown", (text: string) => shown.push(text));
  await context.addInitScript(() => {
    const { noteShown } = window as unknown as { noteShown: (text: string) => void };
    window.Notification = class extends Notification {
      constructor(title: string, options?: NotificationOptions) {
        super(title, options);
        noteShown(`${title}: ${options?.body}`);
        addEventListener("click-notification", () => this.dispatchEvent(new Event("click")));
      }
    };
  });
  return shown;
}

/** A browser under test takes every tab to be in view. */
const hide = (page: Page) => page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));

test("with leave, hidden tabs notify once of any session, and a click leads there", async ({
  model,
  braid,
  context,
  page,
  ui,
}) => {
  const shown = await watchNotifications(context);
  await model.script({ Ask: [{ calls: [write("a.txt", "A")] }], "": [{ text: "Noted." }] });
  await braid.serve();
  await ui.open(braid.link);
  const toggle = ui.sessions.getByRole("switch", { name: "Notifications" });
  await context.grantPermissions([]);
  await toggle.click();
  await expect(page.getByRole("alert")).toContainText("does not allow notifications");
  await expect(toggle).not.toBeChecked();

  await context.grantPermissions(["notifications"]);
  await braid.begin("Before the switch");
  await expect(ui.sessions.getByRole("img", { name: "unread" })).toBeVisible();
  await toggle.click();
  await expect(toggle).toBeChecked();
  const other = await ui.inNewTab();
  await ui.send("Watched");
  await ui.expectAnswer("Noted.");
  await expect(other.sessions.getByRole("link", { name: "Watched", exact: true })).toBeVisible();
  await Promise.all([hide(page), hide(other.page)]);

  await braid.begin("Elsewhere");
  await expect.poll(() => shown.slice(1)).toEqual(["Elsewhere: The run has ended · work"]);
  await other.page.close();
  await braid.begin("Ask", { mode: "ask" });
  await expect.poll(() => shown.slice(2)).toEqual(["Ask: Waiting for you · work"]);
  await page.evaluate(() => dispatchEvent(new Event("click-notification")));
  await expect(ui.approvals).toContainText("a.txt");
  await toggle.click();
  await expect(toggle).not.toBeChecked();
});

test("the language is switched, and stays so", async ({ braid, page, ui }) => {
  await braid.serve();
  await ui.open(braid.link);
  await ui.sessions.getByRole("combobox", { name: "Language" }).selectOption("简体中文");
  await expect(button(page, "打开文件夹…")).toBeVisible();
  await expect(page.locator("html")).toHaveAttribute("lang", "zh-CN");
  await audit(page, "a new session in Chinese");
  await page.getByRole("combobox", { name: "语言" }).selectOption("English");
  await expect(button(page, "Open a folder…")).toBeVisible();
});
