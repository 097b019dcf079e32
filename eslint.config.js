import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  {
    files: ["src/**/*.js"],
    languageOptions: { sourceType: "script", globals: { ...globals.browser, SwaggerUIBundle: "readonly" } },
  },
  { files: ["src/http/assets/widget/*.js"], languageOptions: { sourceType: "module", globals: { STYLES: "readonly" } } },
  { files: ["src/http/admin/dashboard.js"], languageOptions: { sourceType: "module" } },
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
