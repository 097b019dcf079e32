// Builds one entry: its cover, link, details and vote buttons.
import { formatAuthors } from "./names.js";
import { TOKEN_FRAGMENT, isFirstReport, send, visit } from "./tracking.js";
import { emitEvent, isOn } from "./widget.js";
/** @import { Item, Widget } from "./widget.js" */

/** @typedef {{widget: Widget, items: Item[], layout: string, labels: Record<string, string>}} BoxContext */

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {?Element} parent @param {T} tag @param {string} name The class, after "alsoviewed-". @param {Partial<HTMLElementTagNameMap[T]>} [properties]
 */
export const addElement = (parent, tag, name, properties) => {
  const element = Object.assign(document.createElement(tag), { className: "alsoviewed-" + name }, tag === "button" && { type: tag }, properties);
  parent?.append(element);
  return element;
};

/** Returns the name of the language with `code`, or else `code`. @param {string} code @param {string} locale */
const formatLanguage = (code, locale) => (/^[a-z]{2,3}$/i.test(code) ? new Intl.DisplayNames(locale, { type: "language" }).of(code) : code);

/** Returns what tells `item` from the other entries. @param {BoxContext} context @param {Item} item */
const formatDetails = ({ items, labels }, item) => {
  const getMainTitle = (/** @type {Item} */ { title }) => title?.toLowerCase().split(/ ?[:(]/)[0];
  const isEdition = item.part === "editions";
  const hasSameTitle = isEdition || items.some((other) => other !== item && getMainTitle(other) === getMainTitle(item));
  const formatsDiffer = isEdition || items.some((other) => other.format && other.format !== item.format);
  const format = formatsDiffer && (hasSameTitle || item.format !== "book") && item.format;
  return [
    item.class_mark,
    item.series_number !== undefined && labels.volume.replace("#", String(item.series_number)),
    hasSameTitle && item.year,
    format && (labels["format." + format] || format),
    item.language && formatLanguage(item.language, labels.lang),
  ].filter(Boolean).join(", ");
};

/** Adds a tile with the title, and over it the cover once that has loaded. @param {HTMLElement} row @param {BoxContext} context @param {Item} item */
const addCover = (row, { widget, layout }, { title, cover_url: src }) => {
  const hasCards = layout === "grid" || layout === "carousel";
  const showsCovers = isOn(widget.script, "covers", hasCards);
  if (hasCards || (showsCovers && layout !== "plain")) {
    const tile = addElement(row, "span", "tile", { ariaHidden: "true" });
    addElement(tile, "span", "tile-title", { textContent: title?.split(/ ?: /)[0], dir: "auto" });
    tile.style.setProperty("--hue", String([...(title ?? "")].reduce((hue, letter) => (hue * 31 + letter.charCodeAt(0)) % 360, 0)));
    row.classList.add("alsoviewed-with-cover");
  }
  if (!showsCovers || !src) return;
  const cover = addElement(row, "img", "cover", { alt: "", loading: "lazy", referrerPolicy: "no-referrer", width: 40, src });
  // Cover services answer with a single pixel when they have none.
  cover.onload = cover.onerror = () => (cover.naturalWidth > 1 ? row.classList.add("alsoviewed-loaded") : cover.remove());
};

/** @param {HTMLElement} row @param {Widget} widget @param {Item} item */
const addLink = (row, widget, { document_id: id, title, url }) => {
  const link = addElement(row, "a", "link", { textContent: title ?? "", dir: "auto", href: url ?? "" });
  const reportClick = (/** @type {string} */ kind) => void (isFirstReport(widget, `${kind} ${id}`) && send(widget, "feedback", { kind, recommended_id: id }));
  link.onclick = (event) => {
    reportClick("click");
    const staysInTab = !event.ctrlKey && !event.metaKey && !event.shiftKey;
    if (staysInTab && !emitEvent(link, "navigate", { documentId: id, url })) event.preventDefault();
    // A new page would forget a token that lives only in memory.
    else if (visit.token && !link.hash && link.origin === location.origin) link.hash = TOKEN_FRAGMENT + visit.token;
  };
  link.onauxclick = (event) => void (event.button === 1 && reportClick("click"));
  link.oncontextmenu = () => reportClick("menu");
  // The layouts cut a long title short.
  link.onpointerenter = () => void (link.scrollHeight > link.clientHeight + 4 && (link.title = link.text));
  return link;
};

/** @param {BoxContext} context @param {Item} item */
export const createRow = (context, item) => {
  const row = addElement(null, "li", item.current ? "item alsoviewed-current" : "item");
  addCover(row, context, item);
  addLink(row, context.widget, item).ariaCurrent = item.current ? "page" : null;
  for (const [name, textContent] of Object.entries({
    author: item.author && formatAuthors(item.author),
    edition: formatDetails(context, item),
    badge: item.current ? context.labels.thisTitle : item.next_in_series && context.labels.nextVolume,
  })) {
    if (textContent) row.append(" ", addElement(null, "small", name, { textContent, dir: "auto" }));
  }
  return row;
};

/** After a failure the buttons stay, so that the reader can try again. @param {HTMLElement} row @param {BoxContext} context @param {Item} item */
export const addVotes = (row, { widget, labels }, item) => {
  row.append(" ");
  const votes = addElement(row, "span", "votes", { tabIndex: -1 });
  const status = addElement(votes, "span", "status", { role: "status" });
  const buttons = [["vote_up", "✓", labels.useful], ["vote_down", "✗", labels.notUseful]].map(([kind, textContent, title]) => {
    const onclick = async () => {
      votes.focus();
      buttons.forEach((button) => button.remove());
      status.textContent = "…";
      const response = await send(widget, "feedback", { kind, recommended_id: item.document_id });
      const outcome = response?.accepted ? "thanks" : response?.reason === "already_voted" ? "alreadyVoted" : "notSent";
      status.textContent = labels[outcome];
      if (outcome === "notSent") votes.append(...buttons);
    };
    return addElement(votes, "button", "vote", { textContent, title, ariaLabel: `${title}: ${item.title}`, onclick });
  });
};
