// The browser tests: the real binary and the Chromium on PATH, with only the model scripted.

import { defineConfig } from "@playwright/test";
import { chromium } from "./support/programs.ts";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 90_000,
  expect: { timeout: 15_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 15_000,
    screenshot: "only-on-failure",
    // The certificate of the nginx test is its own.
    ignoreHTTPSErrors: true,
    launchOptions: {
      executablePath: chromium(),
      // Names under .test lead to this machine, and no other name leads anywhere.
      args: ["--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
    },
  },
});
