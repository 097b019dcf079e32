// The dashboard's enhancements. Every page also works without them.

const POLL_INTERVAL_MS = 1000;
const TYPING_DELAY_MS = 300;

/** @param {string} selector @returns {any} */
const find = (selector) => document.querySelector(selector);

const enhanceContent = () => {
  // Only the browser knows the address at which a proxy shows this service.
  for (const element of document.querySelectorAll(".base")) element.textContent = new URL("..", location.href).href;
  /** @type {?HTMLIFrameElement} */
  const frame = find("iframe");
  const fitFrame = () => {
    const body = frame?.contentDocument?.body;
    if (frame && body) new ResizeObserver(() => (frame.height = String(body.offsetHeight + 4))).observe(body);
  };
  frame?.addEventListener("load", fitFrame);
  fitFrame();
};

/** Returns the element `#live` of the page at `url`, or null if there is none. @param {string} url */
const fetchLiveRegion = async (url) => {
  const html = await fetch(url).then((response) => response.text(), () => "");
  return new DOMParser().parseFromString(html, "text/html").querySelector("#live");
};

/** Follows an upload's progress, and loads the page again when it waits for the user. */
const pollProgress = async () => {
  const region = await fetchLiveRegion(location.href);
  if (region && !region.hasAttribute("data-busy")) return location.reload();
  if (region) find("#live").replaceChildren(...region.childNodes);
  setTimeout(pollProgress, POLL_INTERVAL_MS);
};

/** Updates the preview and the snippet while `form` is edited. @param {HTMLFormElement} form */
const followEdits = (form) => {
  let timer = 0;
  const buildUrl = () => "?" + new URLSearchParams(/** @type {any} */ (new FormData(form)));
  const update = async () => {
    const url = buildUrl();
    const region = await fetchLiveRegion(url);
    if (!region || url !== buildUrl()) return;
    find("#live").replaceWith(region);
    history.replaceState(null, "", url);
    enhanceContent();
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, TYPING_DELAY_MS);
  });
};

/** Sends `form` with a progress bar, unless its files are over the limit. @param {HTMLFormElement} form */
const sendUpload = (form) => {
  const [body, request] = [new FormData(form), new XMLHttpRequest()];
  const [message, bar, button] = [find("#sending-message"), find("#sending"), find("#send")];
  const byteCount = [...body.values()].reduce((sum, value) => sum + (value instanceof File ? value.size : 0), 0);
  const showFailure = (/** @type {string} */ text) => {
    [message.textContent, message.hidden, bar.hidden, button.disabled] = [text, false, true, false];
  };
  if (byteCount > Number(form.dataset.maxBytes)) return showFailure(form.dataset.tooLarge ?? "");
  [message.hidden, bar.hidden, button.disabled] = [true, false, true];
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
  request.onerror = () => showFailure("The connection broke, and nothing was imported. Send the files again.");
  request.onload = () => {
    if (request.status === 200) return location.assign(request.responseURL);
    const page = new DOMParser().parseFromString(request.responseText, "text/html");
    showFailure(page.querySelector("[role=alert]")?.textContent ?? `The web server refused the files with status ${request.status}.`);
  };
  request.open("POST", form.action);
  request.send(body);
};

enhanceContent();
if (find("#live[data-busy]")) setTimeout(pollProgress, POLL_INTERVAL_MS / 2);
if (find("#design")) followEdits(find("#design"));
find("#upload")?.addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  sendUpload(find("#upload"));
});
