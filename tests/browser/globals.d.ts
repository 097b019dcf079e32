// What the scripts in src/ use beyond TypeScript's own description of a browser.

interface Navigator {
  globalPrivacyControl?: boolean;
}

interface Document {
  prerendering?: boolean;
}

declare function SwaggerUIBundle(options: object): void;

/** The widget's style sheet, which the server puts before its modules. */
declare const STYLES: string;
