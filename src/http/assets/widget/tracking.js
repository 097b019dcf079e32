// Sends views, impressions, clicks, votes and outcomes, if the reader consents.
import { TIMEOUT_MS, request } from "./service.js";
import { isOn, warn } from "./widget.js";
/** @import { Widget } from "./widget.js" */

const VISIT_MS = 30 * 60 * 1000;
/** A reader waits for the result of a vote, and must not be told that one failed which was only slow. */
const VOTE_TIMEOUT_MS = 30000;
export const TOKEN_FRAGMENT = "#alsoviewed=";

/** The current reader. `reset` replaces it. */
export let visit = createVisit();
/**
 * The last write of each queue. A browser opens six connections to a host, and writes that hang must leave some for
 * reads. So there are three queues, and for each route at most one request that outlives its page, since that cannot be cancelled.
 * @type {Promise<unknown>[]}
 */
const writeQueues = Array(3).fill(Promise.resolve());
/** @type {Record<string, boolean>} By route. */
const isKeepalivePending = {};

/** @returns {{token?: string, hasConsented?: boolean, reportTimes: Map<string, number>}} */
function createVisit() {
  return { reportTimes: new Map() };
}

/** @param {string} token Tells this reader from the previous one at the same browser. */
export const startVisit = (token) => void (visit = { ...createVisit(), token });

/** @param {Widget} widget */
export const isCollecting = ({ script }, reader = visit) =>
  (reader.hasConsented ?? isOn(script, "collect", true)) && !navigator.globalPrivacyControl && navigator.doNotTrack !== "1";

/** True once per visit for each `kind`, so that a redraw or a double click counts once. @param {Widget} widget @param {string} kind */
export const isFirstReport = (widget, kind) => {
  const key = JSON.stringify([kind, widget.ids, widget.list && widget.script.dataset]);
  return isCollecting(widget) && !(Date.now() - (visit.reportTimes.get(key) ?? -VISIT_MS) < VISIT_MS) && !!visit.reportTimes.set(key, Date.now());
};

/**
 * Returns the service's response, or undefined if there is none.
 * @param {Widget} widget @param {string} path @param {{kind?: string} & Record<string, unknown>} fields
 * @returns {Promise<any>}
 */
export const send = (widget, path, fields) => {
  const [{ script, ids, list }, reader] = [widget, visit];
  // A body of plain text needs no preflight.
  const body = JSON.stringify({ document_id: list ? undefined : ids[0], list, ...fields, token: reader.token || script.dataset.token || undefined });
  const post = async (/** @type {RequestInit} */ init) =>
    isCollecting(widget, reader) ? request(script, path, { method: "POST", body, ...init }).catch(warn) : undefined;
  if ((fields.kind === "click" || path === "outcomes") && !isKeepalivePending[path]) {
    isKeepalivePending[path] = true;
    return post({ keepalive: true }).finally(() => (isKeepalivePending[path] = false));
  }
  const timeout = fields.kind?.startsWith("vote") ? VOTE_TIMEOUT_MS : TIMEOUT_MS;
  const result = Promise.resolve(writeQueues.shift()).then(() => post({ signal: AbortSignal.timeout(timeout) }));
  writeQueues.push(result);
  return result;
};
