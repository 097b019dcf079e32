// Builds a box in its layout, and puts it on the page.
import { addElement, addVotes, createRow } from "./item.js";
import { isCollecting, isFirstReport, send } from "./tracking.js";
import { INITIAL_COUNT, isOn, readChoice, warn } from "./widget.js";
/** @import { BoxContext } from "./item.js" */
/** @import { Item, Widget } from "./widget.js" */

/** @type {CSSStyleSheet | undefined} */
let styleSheet;

/** A constructed style sheet needs no permission from a Content Security Policy. */
const adoptStyles = () => {
  if (styleSheet || !document.adoptedStyleSheets) return;
  (styleSheet = new CSSStyleSheet()).replaceSync(STYLES);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, styleSheet];
};

/** Adds the buttons that scroll `track`, and centres the current record. @param {HTMLElement} box @param {HTMLElement} track @param {BoxContext} context */
const addCarouselControls = (box, track, { labels }) => {
  const [previous, next] = [-1, 1].map((step) => {
    const name = step < 0 ? "previous" : "next";
    const onclick = () => track.scrollBy({ left: (getComputedStyle(track).direction === "rtl" ? -0.8 : 0.8) * step * track.clientWidth });
    return addElement(box, "button", "arrow alsoviewed-" + name, { ariaLabel: labels[name], onclick });
  });
  // Unlike `disabled`, this keeps the keyboard's focus.
  const updateButtons = () => {
    const offset = Math.abs(track.scrollLeft);
    previous.ariaDisabled = String(offset < 8);
    next.ariaDisabled = String(offset + track.clientWidth > track.scrollWidth - 8);
    previous.hidden = next.hidden = track.scrollWidth < track.clientWidth + 8;
  };
  track.onscroll = updateButtons;
  // Browsers leave a focused link where it is if any part of it shows.
  track.addEventListener("focusin", () => track.querySelector(":focus-visible")?.scrollIntoView({ block: "nearest", inline: "center" }));
  // A box in a closed tab has no width until the tab is opened.
  let current = track.querySelector(".alsoviewed-current");
  new ResizeObserver(() => {
    const getCentre = (/** @type {Element} */ element) => element.getBoundingClientRect().left + element.clientWidth / 2;
    if (current && track.clientWidth) {
      track.scrollBy({ left: getCentre(current) - getCentre(track), behavior: "instant" });
      current = null;
    }
    updateButtons();
  }).observe(track);
};

/** Returns the first entries, or those around the current record. @param {Item[]} items */
const selectInitialItems = (items) => {
  const start = Math.max(0, Math.min(items.findIndex((item) => item.current) - 2, items.length - INITIAL_COUNT));
  return items.slice(start, start + INITIAL_COUNT);
};

/** @param {BoxContext} context */
const createBox = (context) => {
  const { widget, items, layout, labels } = context;
  const options = widget.script.dataset;
  const box = addElement(null, "section", "", { className: layout === "plain" ? "alsoviewed" : "alsoviewed alsoviewed-styled alsoviewed-layout-" + layout });
  // The second click of a double click could hit a new element. A carousel's buttons stay where they are.
  const isArrow = (/** @type {Event} */ { target }) => target instanceof Element && target.matches(".alsoviewed-arrow");
  box.addEventListener("click", (event) => event.detail > 1 && !isArrow(event) && (event.preventDefault(), event.stopPropagation()), true);
  const track = layout === "grid" || layout === "carousel" ? addElement(box, "div", "track") : undefined;
  /** @type {Record<string, HTMLElement>} By part. */
  const lists = {};
  /** @type {Map<Item, HTMLElement>} */
  const rows = new Map();

  /** @param {string} part */
  const addList = (part) => {
    const name = { tested: "heading", pick: "picksHeading" }[part] || part + "Heading";
    const customText = options[name] || (part === widget.list && options.heading);
    const textContent = customText || labels[name];
    const parent = track ? addElement(track, "div", "part") : box;
    const heading = addElement(parent, /** @type {"h2"} */ ("h" + (/^[1-6]$/.test(options.level || "") ? options.level : 2)), "heading", { textContent });
    if (!customText) heading.lang = labels.lang;
    box.ariaLabel ||= textContent;
    return addElement(parent, "ul", "list alsoviewed-" + part);
  };
  /** Returns the rows that are new. @param {Item[]} shownItems */
  const showItems = (shownItems) => {
    const newItems = shownItems.filter((item) => !rows.has(item));
    newItems.forEach((item) => rows.set(item, createRow(context, item)));
    shownItems.forEach((item) => (lists[item.part] ||= addList(item.part)).append(rows.get(item) ?? ""));
    return newItems.map((item) => rows.get(item));
  };
  widget.offerVotes = () => {
    if (widget.list || !isOn(widget.script, "votes", false) || !isCollecting(widget)) return;
    rows.forEach((row, item) => row.querySelector(".alsoviewed-votes") || addVotes(row, context, item));
  };

  const initialItems = layout === "carousel" ? items : selectInitialItems(items);
  showItems(initialItems);
  widget.shownParts = Object.keys(lists);
  if (track && layout === "carousel") addCarouselControls(box, track, context);
  if (initialItems.length < items.length) {
    const onclick = () => {
      button.remove();
      showItems(items)[0]?.querySelector("a")?.focus();
      const shown = Object.keys(lists).slice(widget.shownParts?.length);
      if (shown.length && !widget.list && isFirstReport(widget, "more")) send(widget, "feedback", { kind: "more", shown });
      widget.offerVotes?.();
    };
    const button = addElement(box, "button", "more", { textContent: labels.more, onclick });
  }
  return box;
};

/** @param {Widget} widget @param {Item[]} items @param {Record<string, string>} defaultLabels The script's attributes override them. */
export const mountBox = (widget, items, defaultLabels) => {
  const [{ script }, { target: selector }] = [widget, widget.script.dataset];
  const layout = widget.layout || readChoice(script, "layout", ["list", "grid", "carousel", "plain"]) || "list";
  const labels = Object.fromEntries(Object.entries(defaultLabels).map(([name, text]) => [name, (name !== "lang" && script.dataset[name]) || text]));
  const box = (widget.box = createBox({ widget, items, layout, labels }));
  if (layout !== "plain") adoptStyles();
  const target = selector && document.querySelector(selector);
  if (target) target.append(box);
  else if (selector) warn(`data-target "${selector}" matches no element, so the box cannot be shown`);
  else if (document.body.contains(script)) script.after(box);
  else warn("the script is not in the page's body, so it needs a data-target");
};
