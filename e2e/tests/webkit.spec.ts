// A newcomer's first minute in WebKit, whose driver runs on Linux only.

import { By, Key } from "selenium-webdriver";
import { expect, test } from "../support/test.ts";
import { WebKit } from "../support/webkit.ts";

test.skip(process.platform !== "linux", "WebKitGTK runs on Linux");

test("in WebKit, the demo's question, review and undo work, in English and Chinese", async ({ braid }) => {
  await braid.serveWithoutModel();
  const webkit = await WebKit.start(braid.env.HOME);
  try {
    await webkit.driver.get(braid.link);
    await webkit.press("Run the demo");
    await webkit.press("By number of orders");
    await webkit.expectText(".turn-changes", "files changed");
    expect((await webkit.driver.findElements(By.css(".jump-down"))).length, "the chat follows its end").toBe(0);

    await webkit.press("Review");
    await webkit.expectText(".change-list", "report.md");
    await webkit.press("Undo this turn");
    await webkit.expectText("dialog", "will be deleted");
    await webkit.press("Undo");
    await webkit.expectText(".chat", "You undid a turn");

    await (await webkit.find("//textarea")).sendKeys("@sal");
    await webkit.expectText("[role=listbox]", "sales.csv");
    await (await webkit.find("//textarea")).sendKeys(Key.TAB);
    await (await webkit.find("//option[@lang='zh-CN']")).click();
    await webkit.expectText(".sidebar", "新会话");
  } finally {
    await webkit.end();
  }
});
