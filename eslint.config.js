import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target/", "**/dist/", "**/.venv/"]),
  {
    files: ["**/*.ts"],
    extends: [js.configs.recommended, typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    files: ["src/view/page/*.js"],
    extends: [js.configs.recommended],
    // tsc checks the names against the DOM's.
    rules: { "no-undef": "off" },
  },
);
