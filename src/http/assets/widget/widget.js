// One box or list on the page, and the attributes of its script element.

/**
 * @typedef {object} Entry A document as the API describes it.
 * @property {string} document_id
 * @property {?string} title
 * @property {?string} url
 * @property {string} [author]
 * @property {number} [year]
 * @property {string} [format]
 * @property {string} [cover_url]
 * @property {string} [language]
 * @property {string} [class_mark]
 * @property {number} [series_number]
 * @property {boolean} [next_in_series]
 * @property {boolean} [current]
 */

/** @typedef {Entry & {part: string}} Item An entry, with the source or list that it comes from. */

/**
 * @typedef {object} Widget
 * @property {HTMLScriptElement} script
 * @property {string[]} ids The documents that its entries relate to.
 * @property {string} [list] The kind of list. A record's own box has none.
 * @property {string} [title] The record's title, to send with its view.
 * @property {HTMLElement} [box]
 * @property {boolean} [hasExperiment]
 * @property {string} [assignment] The reader's arm in the experiment, as the service names it.
 * @property {string} [layout] The layout of that arm, if it has its own.
 * @property {(step: string, link?: Element) => void} [reportStep] Reports `step` if that arm's box has `link`, or else any link.
 * @property {string[]} [shownParts] The parts of the entries that a reader sees at first.
 * @property {() => void} [offerVotes] Adds the vote buttons that are missing.
 */

export const RECORD_LISTS = ["series", "editions", "shelf"];
export const CATALOG_LISTS = ["popular", "rising", "new"];
/** The kind of list that recommends for several documents. */
export const CART = "cart";
/** The number of entries that a reader sees at first. */
export const INITIAL_COUNT = 5;

/** @param {unknown} message */
export const warn = (message) => console.warn("alsoviewed:", String(message));

/** Wraps `action` so that its errors are logged, and never reach the page. @param {(...values: any[]) => unknown} action */
export const catchErrors = (action) => async (/** @type {any[]} */ ...values) => {
  try {
    await action(...values);
  } catch (error) {
    warn(error);
  }
};

/** Reads a switch. An unknown value means off. @param {HTMLScriptElement} script @param {string} name @param {boolean} defaultValue */
export const isOn = ({ dataset }, name, defaultValue) => (name in dataset ? /^(on|true|yes|1)$/i.test(dataset[name] || "") : defaultValue);

/** Reads an attribute that holds values separated by semicolons. @param {HTMLScriptElement} script @param {string} name */
export const readValues = (script, name) => (script.dataset[name] || "").split(";").map((value) => value.trim()).filter(Boolean);

/**
 * Reads an attribute that names one of `choices`, in any letter case. Warns of another value, and returns undefined.
 * @param {HTMLScriptElement} script @param {string} name @param {string[]} choices
 */
export const readChoice = (script, name, choices) => {
  const value = script.dataset[name]?.trim().toLowerCase();
  if (!value || choices.includes(value)) return value;
  warn(`data-${name}="${script.dataset[name]}" is unknown; use one of ${choices.join(", ")}`);
};

/** Returns false if a listener cancels the event. @param {EventTarget} target @param {string} name @param {object} detail */
export const emitEvent = (target, name, detail) =>
  target.dispatchEvent(new CustomEvent("alsoviewed:" + name, { bubbles: true, cancelable: true, detail }));
