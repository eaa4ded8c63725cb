// The page's benchmark borrows the tests' runner and fixtures. It prints figures, and fails only if the work does.

import { defineConfig } from "@playwright/test";
import tests from "../playwright.config.ts";

export default defineConfig(tests, {
  testDir: ".",
  testMatch: "*.bench.ts",
  outputDir: "../test-results",
  reporter: "dot",
  timeout: 900_000,
});
