// The browser tests: the real binary and the browsers on PATH, with only the model scripted.

import { defineConfig } from "@playwright/test";
import { chromium, firefox } from "./support/programs.ts";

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
  },
  projects: [
    {
      name: "chromium",
      use: {
        launchOptions: {
          executablePath: chromium(),
          // Names under .test lead to this machine, and no other name leads anywhere.
          args: ["--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
        },
      },
    },
    {
      name: "firefox",
      // The main paths.
      testMatch: /\/(first-run|delegation|consultation|composer|changes|results|rewind)\.spec/,
      // Over BiDi, Playwright cannot read the clipboard, see a download or replay a request, and a screenshot logs an error.
      grepInvert: /@chromium/,
      use: {
        browserName: "firefox",
        // This channel drives an ordinary Firefox over WebDriver BiDi, where the default needs Playwright's own build.
        channel: "moz-firefox",
        launchOptions: {
          executablePath: firefox(),
          // Every name leads to this machine.
          firefoxUserPrefs: { "network.dns.forceResolve": "127.0.0.1", "network.proxy.type": 0 },
        },
      },
    },
  ],
});
