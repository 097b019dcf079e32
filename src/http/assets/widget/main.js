// The page's widgets, and the calls that control them. docs/widget.md describes both.
import { mountBox } from "./box.js";
import { joinExperiment, leaveExperiment } from "./experiment.js";
import { fetchItems, fetchLabels } from "./service.js";
import { TOKEN_FRAGMENT, isCollecting, isFirstReport, send, startVisit, visit } from "./tracking.js";
import { CART, CATALOG_LISTS, RECORD_LISTS, catchErrors, emitEvent, readChoice, readValues, warn } from "./widget.js";
/** @import { Widget } from "./widget.js" */

/** How long the widget waits for the page's `load` event, which one hanging image prevents. */
const LOAD_TIMEOUT_MS = 1000;
const LATE_BOX_MS = 3000;
/** Each is also the attribute with the selector of its buttons. */
const OUTCOMES = ["hold", "loan", "download"];
/** The id in the manual's snippet. */
const PLACEHOLDER_ID = "RECORD_ID";

/** @type {HTMLScriptElement | undefined} The script whose attributes apply to `show`. */
let recordScript;
/** @type {?Widget} */
let current = null;
/** @type {Widget[]} */
let lists = [];
/** @type {Widget[]} Records that were shown with consent, and may be replaced before their views are sent. */
let unreported = [];
/** @type {string[]} The documents of the last `show`. */
let shownIds = [];
/** @type {?unknown[]} The arguments of a `show` or `clear` that came before the record's script, and overrides it. */
let earlyArguments = null;
let hasRegisteredRecordScript = false;

/** Nothing is sent or drawn before this, so the page's own scripts can still refuse consent or add the target. */
const pageReady = new Promise((resolve) => {
  const startTimer = () => setTimeout(resolve, document.readyState === "complete" ? 0 : LOAD_TIMEOUT_MS);
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", startTimer);
  else startTimer();
  addEventListener("load", () => setTimeout(resolve));
});

/** Runs after the current task's calls, so that a refusal of consent among them applies to all. */
const sendReports = async () => {
  await pageReady;
  const viewed = [...unreported.splice(0), current];
  if (document.visibilityState !== "visible" || document.prerendering) return;
  for (const widget of viewed) {
    if (widget && !widget.list && isFirstReport(widget, "view")) send(widget, "views", { title: widget.title });
  }
  for (const widget of [current, ...lists]) {
    if (!widget?.box?.isConnected || !isFirstReport(widget, "box")) continue;
    send(widget, "feedback", { kind: "impression", shown: widget.list ? undefined : widget.shownParts });
  }
  current?.offerVotes?.();
};

/** Skips a widget that was replaced while loading. @param {Widget} widget */
const loadAndMount = async (widget) => {
  const { script, ids, list } = widget;
  if (/^(off|false|no|0)$/i.test(script.dataset.show || "") || !(ids.length || CATALOG_LISTS.includes(list ?? ""))) return;
  const isCurrent = () => current === widget || lists.includes(widget);
  let [items, labels] = await Promise.all([fetchItems(widget).catch(warn), fetchLabels(script), pageReady]);
  if (items && widget.hasExperiment && isCurrent()) items = await joinExperiment(widget, items, isCurrent).catch(warn);
  if (!isCurrent()) return;
  if (items?.length) await catchErrors(mountBox)(widget, items, labels);
  await sendReports();
  // A catalogue may load its own box late.
  for (const delay of [0, LATE_BOX_MS]) setTimeout(catchErrors(() => widget.reportStep?.("impression")), delay);
  emitEvent(document, widget.box?.isConnected ? "shown" : "empty", list ? { list } : { documentId: ids[0] });
};

/** Returns the id as an array, which is empty if there is none. @param {unknown} value */
const parseId = (value) => {
  const id = String(value ?? "");
  if (id === PLACEHOLDER_ID) warn(`data-document is still ${PLACEHOLDER_ID}; have your page template put the record's id there`);
  return id && id !== PLACEHOLDER_ID ? [id] : [];
};

/** Replaces the list of any script with the same attributes: going back, Turbo runs both a snippet and the script that it added. @param {Widget} widget */
const showList = (widget) => {
  const duplicate = lists.find(({ script }) => JSON.stringify(script.dataset) === JSON.stringify(widget.script.dataset));
  duplicate?.box?.remove();
  lists = [...lists.filter((other) => other !== duplicate), widget];
  loadAndMount(widget);
};

/** Whether the list is about whichever record `show` names. @param {Widget} widget */
const followsRecord = ({ script, list }) => RECORD_LISTS.includes(list ?? "") && !("document" in script.dataset);

/** @param {unknown} [input] A record's id, several ids in an array, or nothing to remove the box. @param {unknown} [title] */
const showRecord = (input, title) => {
  const [ids, list] = Array.isArray(input) ? [input.flatMap(parseId), CART] : [parseId(input), undefined];
  // A single-page app may have removed the element.
  if ((current?.box?.isConnected || (current?.reportStep && !current.box)) && current.list === list && JSON.stringify(current.ids) === JSON.stringify(ids)) return;
  current?.box?.remove();
  leaveExperiment();
  // A lone surrogate from a truncated title would make the request invalid.
  const text = String(title ?? "").replace(/\p{Cs}|\0/gu, "").replace(/\s+/g, " ").match(/^.{0,500}/u)?.[0];
  current = recordScript && ids.length ? { script: recordScript, ids, list, title: text || undefined } : null;
  shownIds = list ? [] : ids;
  lists.filter(followsRecord).forEach(({ script, list }) => showList({ script, list, ids: shownIds }));
  if (!current) return;
  if (isCollecting(current)) unreported.push(current);
  sendReports();
  loadAndMount(current);
};

/** @param {HTMLScriptElement} script */
const isListScript = ({ dataset }) => !!dataset.list || "documents" in dataset;

/** @param {HTMLScriptElement} script */
const registerScript = (script) => {
  const { document: id, title } = script.dataset;
  // Turbo left the page while this script was loading.
  if (!script.isConnected && (id || isListScript(script))) return;
  if (script.dataset.list) {
    const list = readChoice(script, "list", [...RECORD_LISTS, ...CATALOG_LISTS]);
    if (list) showList({ script, list, ids: CATALOG_LISTS.includes(list) ? [] : id === undefined ? shownIds : parseId(id) });
  } else if (isListScript(script)) {
    showList({ script, list: CART, ids: readValues(script, "documents") });
  } else {
    [recordScript, hasRegisteredRecordScript] = [script, true];
    if (earlyArguments ? !current : id) showRecord(...(earlyArguments ?? [id, title]));
    earlyArguments = null;
  }
};

/** @type {Record<string, (...values: any[]) => unknown>} */
const commands = {
  show(...values) {
    if (!hasRegisteredRecordScript) earlyArguments = values;
    showRecord(...values);
  },
  clear: () => commands.show(),
  reset() {
    [earlyArguments, unreported] = [null, []];
    showRecord();
    startVisit(crypto.getRandomValues(new Uint32Array(4)).join("-"));
  },
  outcome(kind, id = shownIds[0]) {
    const widget = recordScript && { script: recordScript, ids: parseId(id) };
    if (!widget?.ids.length) warn("an outcome needs a record's id");
    else if (isFirstReport(widget, kind)) send(widget, "outcomes", { kind });
  },
  consent(...values) {
    visit.hasConsented = !values.length || values[0] === true;
    if (!visit.hasConsented) unreported = [];
    sendReports();
  },
};

/** Reports a click on a link in the experiment's box, or on the button of an outcome. @param {MouseEvent} event */
const reportPageClick = ({ target, button }) => {
  if (!(target instanceof Element) || button > 1) return;
  const link = target.closest('a[href]:not([href^="#"],[href^="javascript:"])');
  if (link) current?.reportStep?.("click", link);
  for (const kind of OUTCOMES) if (target.closest(recordScript?.dataset[kind] || ":not(*)")) commands.outcome(kind);
};

/** Removes every box. Otherwise Turbo would restore copies without handlers, or draw a late one on the next page. */
const leavePage = () => {
  lists.splice(0).forEach((widget) => widget.box?.remove());
  earlyArguments = null;
  showRecord();
};

// No element's id can shadow a symbol.
const INSTANCE = Symbol.for("alsoviewed");
const globals = /** @type {any} */ (window);

/** Installs the page's only instance, and runs the calls that waited for it. @param {HTMLScriptElement} script */
const initialize = (script) => {
  if (location.hash.startsWith(TOKEN_FRAGMENT)) {
    startVisit(location.hash.slice(TOKEN_FRAGMENT.length));
    history.replaceState(history.state, "", location.pathname + location.search);
  }
  for (const name of ["visibilitychange", "prerenderingchange"]) document.addEventListener(name, sendReports);
  for (const name of ["click", "auxclick"]) addEventListener(name, catchErrors(reportPageClick), true);
  for (const name of ["turbo:before-cache", "turbo:before-render", "turbolinks:before-cache", "turbolinks:before-render"]) document.addEventListener(name, leavePage);

  const runCommand = catchErrors((/** @type {[string, ...unknown[]]} */ [name, ...values]) => commands[name](...values));
  const queued = Array.isArray(globals.alsoviewedQueue) ? globals.alsoviewedQueue : [];
  Object.assign(globals, { alsoviewed: commands, alsoviewedQueue: { push: runCommand }, [INSTANCE]: registerScript });
  if (!isListScript(script)) recordScript = script;
  queued.forEach(runCommand);
};

const thisScript = /** @type {?HTMLScriptElement} */ (document.currentScript);
if (thisScript) {
  if (!globals[INSTANCE]) initialize(thisScript);
  globals[INSTANCE](thisScript);
}
