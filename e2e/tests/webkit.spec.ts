import { writeFileSync } from "node:fs";
import { test } from "../support/test.ts";
import { WebKit } from "../support/webkit.ts";

test("demo", async ({ braid }) => {
  await braid.serveWithoutModel();
  const webkit = await WebKit.start(braid.env.HOME);
  try {
    await webkit.driver.get(braid.link);
    await webkit.press("Run the demo");
    await webkit.expectText(".chat", "View in trajectory");
    await webkit.press("Settings");
    await webkit.expectText("dialog", "Settings");
    writeFileSync("/tmp/webkit.png", await webkit.driver.takeScreenshot(), "base64");
  } finally {
    await webkit.end();
  }
});
