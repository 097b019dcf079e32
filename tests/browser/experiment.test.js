// An experiment against a catalogue's own box from its start to its result, and the outcomes that pages report.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";

import { ADMIN_KEY, NONCE, TestEnvironment, assertAccessible, getLinks, waitForNetworkIdle, waitUntil } from "./support.js";

const HOST_BOX = `<div id="own"><a href="/record?id=z">Their pick</a></div><button id="hold"><b>Place a hold</b></button>`;
let environment;
let manager;
let readerCount = 10;

async function openRecord(query = "", options = {}) {
  const page = await environment.openVisitor(++readerCount, options);
  await page.goto(`${environment.site}/record?id=a${query}`);
  await waitUntil("the widget has decided", () => page.evaluate(() => window.isDecided));
  return page;
}

/** Returns a reader's page for each arm, as `isOther` tells them apart. */
async function openBothArms(isOther) {
  const pages = [];
  while (!pages[0] || !pages[1]) {
    const page = await openRecord();
    pages[Number(await isOther(page))] ??= page;
  }
  return pages;
}

async function startExperiment(alternative, selector = "") {
  await manager.goto(`${environment.base}admin/experiments`);
  await manager.getByLabel("Compare the box with").selectOption(alternative);
  await manager.getByLabel("Selector").fill(selector);
  await manager.getByRole("button", { name: "Start" }).click();
  await manager.getByRole("status").getByText("Started an experiment").waitFor();
}

async function stopExperiment() {
  await manager.getByText("Stop the experiment").click();
  await manager.getByRole("button", { name: "Stop it now" }).click();
  await manager.getByRole("status").getByText("Stopped").waitFor();
}

before(async () => {
  environment = await TestEnvironment.start();
  environment.head = `<script nonce="${NONCE}">for (const name of ["shown", "empty"]) addEventListener("alsoviewed:" + name, () => (window.isDecided = true))</script>`;
  environment.pages.set("/record", (query) => HOST_BOX + environment.buildSnippet({ document: query.get("id"), collect: query.get("collect") ?? "on", hold: "#hold" }));
  await environment.seedLists(["a", "b"]);
  await environment.api("documents", ["a", "s"].map((id) => ({ document_id: id, title: `On ${id}`, author: "Roe, Ann" })));
  await environment.api("recompute", {});
  manager = await environment.openVisitor(1);
  await environment.signIn(manager, ADMIN_KEY);
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

test("each reader gets one of the two boxes, and their clicks lead to a result", async () => {
  await startExperiment("host_box", "#own");
  const [ours, theirs] = await openBothArms((page) => page.locator("#own").isVisible());
  assert.deepEqual([await getLinks(ours).count(), await getLinks(theirs).count()], [2, 0]);
  await getLinks(ours).first().click();
  await theirs.getByRole("link", { name: "Their pick" }).click();
  const getClicks = async () => (await manager.reload(), manager.locator("#result td:last-child").allTextContents());
  await waitUntil("both clicks count", async () => String(await getClicks()) === "1,1");
  await manager.getByText("too early to tell").waitFor();
  assert.deepEqual([await ours.context().cookies(), await ours.evaluate(() => localStorage.length + sessionStorage.length)], [[], 0]);

  const withoutConsent = await openRecord("&collect=off");
  assert.deepEqual([await withoutConsent.locator("#own").isVisible(), environment.getSentBodies(readerCount, "experiment")], [true, []]);
  environment.holdPattern = /recommendations|experiment$/;
  assert.ok(await (await openRecord()).locator("#own").isVisible());
  environment.release();

  // Further readers, of whom all click our box and one in five the catalogue's.
  for (let number = 0; number < 250; number++) {
    const headers = { origin: environment.site, "user-agent": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "x-forwarded-for": `203.0.113.${number}` };
    const post = async (body) => (await fetch(`${environment.direct}/v1/catalogs/main/experiment`, { method: "POST", headers, body: JSON.stringify(body) })).json();
    const { arm, assignment } = await post({ kind: "assignment" });
    await post({ kind: arm === "ours" || number % 5 === 0 ? "click" : "impression", assignment });
  }
  await environment.api("recompute", {});
  await stopExperiment();
  assert.match(await manager.locator("#verdict").textContent(), /^Readers clicked our box [\d.]+ times as often as the catalogue’s own box \(between/);
  await assertAccessible(manager);
  await manager.emulateMedia({ media: "print" });
  assert.deepEqual([await manager.locator("button:visible, input:visible, nav:visible").count(), await manager.locator("svg").isVisible()], [0, true]);
  await manager.emulateMedia({ media: "screen" });
  const afterwards = await openRecord();
  assert.deepEqual([await afterwards.locator("#own").isVisible(), await getLinks(afterwards).count()], [true, 2]);
});

test("the other arm can be another layout, or similar titles alone", async () => {
  await startExperiment("grid");
  await openBothArms((page) => page.locator(".alsoviewed-layout-grid").isVisible());
  await stopExperiment();
  await startExperiment("similar_only");
  const [ours, other] = await openBothArms(async (page) => !(await page.getByText("Others also viewed").isVisible()));
  assert.deepEqual([await getLinks(ours).allTextContents(), await getLinks(other).allTextContents()], [["On b", "On s"], ["On s"]]);
  await stopExperiment();
});

test("a hold by its button follows a click in the box, and a download by a call does not", async () => {
  const page = await openRecord();
  await getLinks(page).first().click();
  await waitForNetworkIdle(page);
  await page.getByText("Place a hold").dblclick();
  await page.evaluate(() => window.alsoviewedQueue.push(["outcome", "download", "a"]));
  const getCounts = async () => (await manager.goto(`${environment.base}admin/report`), manager.locator("#outcomes td:not(:last-child)").allTextContents());
  await waitUntil("both count", async () => String(await getCounts()) === "1,1,0,0,1,0");
  await manager.locator("#opened").getByText("On b").waitFor();
});
