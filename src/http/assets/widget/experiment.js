// Takes part in a running experiment: shows the reader's arm, and reports both arms' boxes and clicks by the same code.
import { fetchItems } from "./service.js";
import { send } from "./tracking.js";
/** @import { Item, Widget } from "./widget.js" */

/** @type {CSSStyleSheet | undefined} */
let hidingSheet;

/** Shows the catalogue's own box again. */
export const leaveExperiment = () => hidingSheet?.replaceSync("");

/**
 * Returns the entries for the reader's arm. A reader who is not counted gets the page as it is without an experiment.
 * @param {Widget} widget @param {Item[]} items @param {() => boolean} isCurrent @returns {Promise<Item[]>}
 */
export const joinExperiment = async (widget, items, isCurrent) => {
  const report = (/** @type {string} */ kind) => send(widget, "experiment", { kind, assignment: widget.assignment, document_id: undefined });
  const { assignment, arm, alternative: { kind, selector, layout } = /** @type {any} */ ({}) } = (await report("assignment")) ?? {};
  if (!arm || !isCurrent()) return items;
  widget.assignment = assignment;
  const showsHostBox = selector && arm === "other";
  // This throws for an invalid selector, before it can reach a style sheet.
  const findHostBoxes = () => [...document.querySelectorAll(selector)];
  widget.reportStep = (step, link) => {
    const boxes = showsHostBox ? findHostBoxes() : [widget.box];
    if (boxes.some((box) => box?.contains(link ?? box.querySelector("a[href]")))) report(step);
  };
  if (arm === "other") {
    widget.layout = layout;
    return selector ? [] : kind === "similar_only" ? fetchItems(widget, "&tested=off") : items;
  }
  if (selector && findHostBoxes()) {
    if (!hidingSheet) document.adoptedStyleSheets.push((hidingSheet = new CSSStyleSheet()));
    hidingSheet.insertRule(selector + "{display:none!important}");
  }
  return items;
};
