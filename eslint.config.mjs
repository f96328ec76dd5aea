import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["assets/vendor"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error" } },
  // The model has no DOM.
  { files: ["assets/model/*"], languageOptions: { globals: { URLSearchParams: "readonly" } } },
  { files: ["tests/scripts/*"], languageOptions: { globals: globals.node } },
  { files: ["assets/graph/*", "assets/report/*", "assets/shell/*"], languageOptions: { globals: globals.browser } },
];
