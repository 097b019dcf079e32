// The widget on pages that are set up badly, beside a service that hangs, and under impatient hands.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { TestEnvironment, waitUntil, getLinks, script, waitForNetworkIdle } from "./support.js";

let environment;
let visitors = 0;

/** A new visitor on a page of their own, with the warnings of its console. */
async function visit(html) {
  const [number, page, warnings] = [++visitors, await environment.openVisitor(visitors), []];
  page.on("console", (message) => message.type() === "warning" && warnings.push(message.text()));
  environment.pages.set(`/page/${number}`, () => html);
  await page.goto(`${environment.site}/page/${number}`);
  return { page, warnings, sent: (route) => environment.getSentBodies(number, route) };
}

const call = (page, ...values) => page.evaluate((values) => void window.alsoviewedQueue.push(values), values);
const getKinds = (feedback) => feedback.map(({ kind }) => kind);

before(async () => {
  environment = await TestEnvironment.start();
  environment.pages.set("/record", (query) => environment.buildSnippet({ document: query.get("id") }));
  await environment.seedLists(["a", "b"], ["c", "d"], ["many", "m1", "m2", "m3", "m4", "m5", "m6", "m7"]);
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

test("writes that hang are given up, and take no box away", async (context) => {
  context.after(() => environment.release());
  environment.holdPattern = /views|feedback/;
  const { page } = await visit(environment.buildSnippet({ document: "a" }));
  await page.waitForEvent("requestfailed");
  for (const [id, neighbour] of [["c", "d"], ["b", "a"], ["d", "c"], ["m1", "many"], ["a", "b"]]) {
    await page.goto(`${environment.site}/record?id=${id}`);
    assert.equal(await getLinks(page).textContent(), `On ${neighbour}`);
  }
});

test("an element with the widget's name does not stop it", async () => {
  const { page } = await visit(`<div id="alsoviewed"></div><div id="alsoviewedQueue"></div>${environment.buildSnippet({ document: "a", target: "#alsoviewed" })}`);
  await page.locator("#alsoviewed a").waitFor();
});

test("a box with no place says so in the console", async () => {
  const { warnings } = await visit(environment.buildSnippet({ document: "a", target: "#nowhere" }));
  await waitUntil("the target is named", () => /"#nowhere" matches no element/.test(warnings));
  environment.head = environment.buildSnippet({ document: "a" });
  const inHead = await visit("<p>A record</p>");
  environment.head = "";
  await waitUntil("the head is named", () => /needs a data-target/.test(inHead.warnings));
});

test("the page hears whether there is a box", async () => {
  const listen = `heard = []; for (const name of ["shown", "empty"])
    document.addEventListener("alsoviewed:" + name, (event) => heard.push(name + " " + event.detail.documentId));`;
  const { page } = await visit(script(listen) + environment.buildSnippet({ document: "a" }));
  await getLinks(page).waitFor();
  await call(page, "show", "unknown");
  await waitUntil("both are heard", async () => String(await page.evaluate(() => window.heard)) === "shown a,empty unknown");
});

test("anything unclear about consent means off", async () => {
  const pages = [
    ...["false", "no", "OFF", "", "undefined"].map((collect) => environment.buildSnippet({ document: "a", collect })),
    ...["undefined", "null", '"false"', "1"].map((given) => script(`alsoviewedQueue = [["consent", ${given}]]`) + environment.buildSnippet({ document: "a" })),
  ];
  for (const { page, sent } of await Promise.all(pages.map(visit))) {
    await getLinks(page).waitFor();
    await waitForNetworkIdle(page);
    assert.deepEqual([sent("views"), sent("feedback")], [[], []]);
  }
});

test("the documented banner works before and after the widget loads, and brings the vote buttons", async () => {
  const banner = environment.readDocCode("widget.md", "Consent");
  const snippet = environment.buildSnippet({ document: "a", collect: "off", votes: "on" });
  const [early, late] = [await visit(script(`${banner} onConsentKnown(true);`) + snippet), await visit(script(banner) + snippet)];
  await getLinks(late.page).waitFor();
  assert.equal(await late.page.getByRole("button").count(), 0);
  await late.page.evaluate(() => window.onConsentKnown(true));
  for (const { page, sent } of [early, late]) {
    await page.getByRole("button", { name: /^Useful/ }).waitFor();
    await waitUntil("the view arrives", () => sent("views").length === 1);
  }
});

test("a failed vote can be retried, a slow one is thanked for, and a second is not", async (context) => {
  context.after(() => environment.release());
  const { page } = await visit(environment.buildSnippet({ document: "c", votes: "on" }));
  const vote = () => page.getByRole("button", { name: /^Useful/ }).click();
  await page.route("**/feedback", (route) => route.abort());
  await vote();
  await page.getByText("Not sent").waitFor();
  await page.unroute("**/feedback");
  environment.holdPattern = /feedback|views/;
  await vote();
  // Longer than the timeout of other requests.
  await sleep(3_500);
  environment.release();
  await page.getByText("Thank you").waitFor();
  await page.reload();
  await vote();
  await page.getByText("Already voted").waitFor();
  await waitUntil("the vote is counted", async () => (await environment.api("stats")).recent.votes_up === 1);
});

test("a refusal of consent stops a view that was queued before it, and reset forgets consent", async () => {
  const refusing = await visit(script('alsoviewedQueue = [["show", "a"], ["consent", false]]') + environment.buildSnippet());
  await getLinks(refusing.page).waitFor();
  const kiosk = await visit(script('alsoviewedQueue = [["consent", true]]') + environment.buildSnippet({ document: "a", collect: "off" }));
  await waitUntil("the first person's view arrives", () => kiosk.sent("views").length);
  await call(kiosk.page, "reset");
  await call(kiosk.page, "show", "c");
  await getLinks(kiosk.page).getByText("On d").waitFor();
  for (const { page } of [refusing, kiosk]) {
    await page.evaluate(() => [["show", "d"], ["consent", true]].forEach((call) => window.alsoviewedQueue.push(call)));
  }
  const listViews = ({ sent }) => sent("views").map((view) => view.document_id);
  await waitUntil("the later views arrive", () => [refusing, kiosk].every((visitor) => listViews(visitor).includes("d")));
  assert.deepEqual([listViews(refusing), listViews(kiosk)], [["d"], ["a", "d"]]);
});

test("a queued clear overrides the snippet's document", async () => {
  const { page, sent } = await visit(script('alsoviewedQueue = [["clear"]]') + environment.buildSnippet({ document: "a" }));
  await waitUntil("the widget has run", () => page.evaluate(() => !!window.alsoviewed));
  await call(page, "show", ["c", "b"]);
  await waitUntil("the cart has a box", async () => String(await getLinks(page).allTextContents()) === "On a,On d");
  assert.deepEqual(sent("views"), []);
});

test("hanging clicks, votes and views take no box from a single-page app", async (context) => {
  context.after(() => environment.release());
  environment.holdPattern = /views|feedback/;
  const route = script('document.addEventListener("alsoviewed:navigate", (event) => event.preventDefault());');
  const { page } = await visit(route + environment.buildSnippet({ document: "many", votes: "on" }));
  await page.getByRole("button", { name: "Show more" }).click();
  for (const target of await page.locator(".alsoviewed-link").all()) await target.click();
  for (let count = 0; count < 7; count++) await page.getByRole("button", { name: /^Useful/ }).first().press("Enter");
  for (const [id, neighbour] of [["c", "d"], ["b", "a"], ["d", "c"]]) {
    await call(page, "show", id);
    await getLinks(page).getByText(`On ${neighbour}`).waitFor();
  }
});

test("the console names each mistake in the set-up", async (context) => {
  const unconfigured = await TestEnvironment.start({ file: "[catalogs.main]" });
  context.after(() => unconfigured.stop());
  await unconfigured.seedLists(["a", "b"]);
  const snippets = [{ document: "a" }, { list: "series", document: "RECORD_ID" }, { list: "best" }, { list: "Popular" }];
  unconfigured.pages.set("/", () => snippets.map((data) => unconfigured.buildSnippet(data)).join(""));
  const [page, messages] = [await unconfigured.openVisitor(1), []];
  page.on("console", (message) => messages.push(message.text()));
  await page.goto(unconfigured.site);
  const expected = [/url_template/, /still RECORD_ID/, /data-list="best" is unknown/, /localhost:\d+ is not in the catalogue's origins/];
  await waitUntil(`each is named`, () => expected.every((pattern) => pattern.test(messages)) && unconfigured.requests.some(({ url }) => url.includes("/popular?")));
  assert.doesNotMatch(String(messages), /CORS|Popular/);
});

test("a double click does one thing", async () => {
  const stay = script('document.addEventListener("alsoviewed:navigate", (event) => { event.preventDefault(); routed = event.detail.documentId; });');
  const { page, sent } = await visit(stay + environment.buildSnippet({ document: "many", votes: "on" }));
  await page.getByRole("button", { name: "Show more" }).dblclick();
  assert.equal(await getLinks(page).count(), 7);
  await getLinks(page).first().dblclick();
  await waitUntil("the click arrives", () => sent("feedback").length >= 2);
  assert.deepEqual([getKinds(sent("feedback")), await page.evaluate(() => window.routed)], [["impression", "click"], "m1"]);
});

test("redrawing a record, or an anchor and Back, counts nothing again", async () => {
  const { page, sent } = await visit(`<a href="#copies">Copies</a>${environment.buildSnippet({ document: "a" })}`);
  await getLinks(page).waitFor();
  await call(page, "clear");
  await call(page, "show", "a");
  await page.getByRole("link", { name: "Copies" }).click();
  await page.goBack();
  await getLinks(page).waitFor();
  await call(page, "show", "unknown");
  await waitUntil("a later view arrives", () => sent("views").at(-1).document_id === "unknown");
  assert.deepEqual([sent("views").length, getKinds(sent("feedback"))], [2, ["impression"]]);
});

test("any title will do", async () => {
  const { page, sent } = await visit(environment.buildSnippet({ document: "a" }));
  await getLinks(page).waitFor();
  const titles = [["b", '["Emma"]', "a"], ["c", "1984", "d"], ["d", '"Cut 😀".slice(0, -1)', "c"]];
  for (const [id, title, neighbour] of titles) {
    const [response] = await Promise.all([page.waitForResponse(/views$/), page.evaluate(`alsoviewed.show("${id}", ${title})`)]);
    assert.deepEqual([await response.json(), await getLinks(page).allTextContents()], [{ accepted: true }, [`On ${neighbour}`]]);
  }
  assert.deepEqual(sent("views").slice(1).map(({ title }) => title.trim()), ["Emma", "1984", "Cut"]);
});

test("on a kiosk the visit's token follows a link of the box", async () => {
  const { page, sent } = await visit(script('alsoviewedQueue = [["reset"]]') + environment.buildSnippet({ document: "a" }));
  await getLinks(page).click();
  await page.waitForURL(`${environment.site}/record?id=b`);
  await waitUntil("the next view arrives", () => sent("views").length === 2);
  const [first, second] = sent("views");
  assert.ok(first.token && first.token === second.token);
});
