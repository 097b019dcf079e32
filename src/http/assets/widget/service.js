// Reads from the service.
import { CART, INITIAL_COUNT, RECORD_LISTS, isOn, readValues, warn } from "./widget.js";
/** @import { Entry, Item, Widget } from "./widget.js" */

/** @typedef {Record<string, string>} Labels */

export const TIMEOUT_MS = 3000;
/** The API's limit on documents in a request, and on entries in a list. */
const MAX_VALUES = 100;
/** Each source, with its array in the response. */
const PARTS = [["pick", "picks"], ["tested", "recommendations"], ["similar", "similar"]];
/** @type {Labels} The keys are those of labels.txt, which has the other languages. */
const ENGLISH_LABELS = {
  lang: "en",
  heading: "Others also viewed",
  similarHeading: "Similar titles",
  picksHeading: "Staff picks",
  popularHeading: "Popular titles",
  risingHeading: "On the rise",
  seriesHeading: "In this series",
  editionsHeading: "Other editions",
  shelfHeading: "On the shelf",
  newHeading: "New titles",
  more: "Show more",
  previous: "Previous",
  next: "Next",
  nextVolume: "Next volume",
  thisTitle: "This title",
  volume: "Volume #",
  useful: "Useful",
  notUseful: "Not useful",
  thanks: "Thank you",
  notSent: "Not sent",
  alreadyVoted: "Already voted",
};

/**
 * Returns the JSON response, or throws the problem that the service reports.
 * @param {HTMLScriptElement} script @param {string} path Relative to the catalogue's routes. @param {RequestInit} init
 */
export const request = async (script, path, init) => {
  const url = new URL(`v1/catalogs/${script.dataset.catalog || "main"}/${path}`, script.src);
  const response = await (await fetch(url, { credentials: "omit", referrerPolicy: "no-referrer", ...init })).json();
  if (response.reason === "origin_not_allowed") throw new Error(`nothing is counted, since ${location.origin} is not in the catalogue's origins setting`);
  if (response.status) throw new Error(response.detail);
  return response;
};

/** Returns the labels in the script's or the page's language, or else in English. @param {HTMLScriptElement} script @returns {Promise<Labels>} */
export const fetchLabels = async (script) => {
  const language = script.dataset.lang || document.documentElement.lang;
  if (/^(en\b|$)/i.test(language)) return ENGLISH_LABELS;
  const path = "../../labels/" + encodeURIComponent(language);
  return { ...ENGLISH_LABELS, ...(await request(script, path, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(warn)) };
};

/** Returns the entries that have a title and a link. @param {Widget} widget @returns {Promise<Item[]>} */
export const fetchItems = async (widget, extraQuery = "") => {
  const { script, ids, list } = widget;
  const route = list === CART ? undefined : list;
  const query = new URLSearchParams({ limit: String(list === "series" ? MAX_VALUES : 20) });
  for (const id of ids.slice(0, MAX_VALUES)) query.append("document", id);
  for (const name of ["format", "language", "location", "audience", "exclude"]) {
    for (const value of readValues(script, name)) query.append(name, value);
  }
  if (route && !RECORD_LISTS.includes(route) && script.dataset.days) query.append("days", script.dataset.days);
  if (!route && !isOn(script, "similar", true)) query.append("similar", "off");
  // With its cache, the browser would show a blocked entry for another minute.
  const response = await request(script, `${route || "recommendations"}?${query}${extraQuery}`, { cache: "no-cache", signal: AbortSignal.timeout(TIMEOUT_MS) });
  widget.hasExperiment = !list && response.experiment;
  /** @type {Item[]} */
  const items = (route ? [[route, "documents"]] : PARTS).flatMap(([part, name]) => response[name].map((/** @type {Entry} */ entry) => ({ ...entry, part })));
  const linked = items.filter((item) => item.title && /^(https?:|\/)/i.test(item.url || ""));
  if (items.length && !linked.length) {
    warn(items.some((item) => item.title) ? "no entry has a link; set the catalogue's url_template" : "no entry has a title; import the catalogue's records");
  }
  // The next volume must not wait behind "Show more".
  const nextIndex = route ? -1 : linked.findIndex((item) => item.next_in_series);
  if (nextIndex >= INITIAL_COUNT) linked.splice(INITIAL_COUNT - 1, 0, ...linked.splice(nextIndex, 1));
  return linked.every((item) => item.current) ? [] : linked;
};
