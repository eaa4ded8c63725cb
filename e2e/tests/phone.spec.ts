// A phone: Back, a screen on its side, and the server's own words in Chinese.

import { call } from "../support/model.ts";
import { begin } from "../support/stories.ts";
import { expect, test } from "../support/test.ts";
import { button } from "../support/workbench.ts";

test.use({ hasTouch: true, viewport: { width: 844, height: 390 } });

test("Back closes a dialog, and a dialog that was closed costs no step back", async ({ model, braid, ui }) => {
  await model.script({ "": [{ text: "Done." }] });
  await begin(braid, ui, "Go");
  await ui.expectAnswer("Done.");
  const panes = ui.page.locator(".panes");
  await panes.getByRole("button", { name: "Sessions" }).click();
  const back = () => ui.page.evaluate(() => history.back());
  await button(ui.sessions, "Settings").click();
  await button(ui.dialog, "Keyboard shortcuts").click();
  await back();
  await expect(ui.dialog).toBeHidden();
  await expect(ui.sessions).toBeVisible();

  await button(ui.sessions, "Settings").click();
  await button(ui.dialog, "Close").click();
  await back();
  await expect(ui.transcript).toContainText("Done.");
  await expect(ui.sessions).toBeHidden();

  // A move to another pane takes the place of the dialog's entry.
  await ui.permissions.click();
  await button(ui.dialog, "Close").click();
  await panes.getByRole("button", { name: "Sessions" }).click();
  await back();
  await expect(ui.transcript).toBeVisible();
});

test("on its side, a phone shows a whole question and a dialog's main button", async ({ model, braid, ui }) => {
  const options = ["The newest first", "The last pinned first", "By title, with those that have none at the very end"];
  await model.script({ "": [{ calls: [call("ask_user", { question: "In which order?", options })] }] });
  await begin(braid, ui, "Go");
  await expect(ui.approvals.getByText("In which order?")).toBeInViewport({ ratio: 1 });
  await expect(button(ui.approvals, "Decline")).toBeInViewport({ ratio: 1 });
  await button(ui.chat, "More").click();
  await button(ui.chat, "Session settings").click();
  await expect(ui.dialog.locator("[type=submit]")).toBeInViewport({ ratio: 1 });
  await expect(ui.dialog.locator("select").first()).toHaveCSS("font-size", "16px");
});

test.describe("in Chinese", () => {
  test.use({ locale: "zh-CN" });

  test("what a workspace asks for and why a run failed are translated", async ({ model, braid, page }) => {
    braid.put(".braid/config.toml", 'mode = "full"\n[web]\nallow_hosts = ["example.com"]\n');
    await model.script({ "": [{ fail: { status: 401, times: 9 } }] });
    await braid.serve();
    await page.goto(braid.link);
    await expect(page.locator(".notices")).toContainText("使用“完全访问”模式\n不经询问就从 example.com 获取内容");
    await page.getByRole("textbox", { name: "消息", exact: true }).fill("开始");
    await button(page, "发送").click();
    await expect(page.locator(".transcript .banner")).toContainText(/密钥.*\n.*HTTP 401/);
  });
});
