import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig({ ignores: ["test-results"] }, js.configs.recommended, {
  files: ["**/*.ts"],
  extends: [typescript.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  // Playwright reads a fixture's dependencies from its first parameter, even when there are none.
  rules: { "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }] },
});
