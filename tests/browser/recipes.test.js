// The code in docs/recipes.md, on pages with the structure of each system's templates.
import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { after, afterEach, before, test } from "node:test";

import { Linter } from "eslint";

import { HOSTILE, NONCE, TestEnvironment, escape, waitUntil, getLinks, script } from "./support.js";

/** Sites often have their first heading in a bar that phones hide. */
const HEADER = '<nav hidden><h1><a href="/">The library</a></h1></nav>';
let environment;
let visitors = 0;

const withFirstLine = (heading, id) =>
  environment.buildSnippet().replace(/^.*\n/, environment.readRecipe(heading).replace(/<[?%]=[^"]*nonce[^"]*>/i, NONCE).replace(/<[?%]=[^"]*>/, escape(id)));
const byAddress = (heading) => script(environment.readRecipe("Systems with the id in the address").replace(/\/\/ The two lines.*/, () => environment.readRecipe(heading)));
const blacklight = (id) => `<div id="document" class="document"><h1>Record ${id}</h1></div>${withFirstLine("Blacklight", id)}`;
const singlePage = (more) => `<div id="also-viewed"></div>${script(environment.readRecipe("Single-page apps") + more)}`;

/** The address and the page of record 7 in each system. */
const SYSTEMS = {
  Koha: [
    "/cgi-bin/koha/opac-detail.pl?biblionumber=007",
    () => `<div id="catalogue_detail_biblio" data-biblionumber="007"><h1 class="title">A record</h1></div>${script(environment.readRecipe("Koha"))}`,
  ],
  VuFind: ["/vufind/Record/7", () => `<div class="record"><input type="hidden" class="hiddenId" value="7">${withFirstLine("VuFind", "7")}</div>`],
  Blacklight: ["/catalog/7", () => blacklight("7")],
  Evergreen: [
    "/eg/opac/record/7?locg=1",
    () => `<div id="content-wrapper" class="content-wrapper-record-page"><div id="main-content">A record</div></div>${byAddress("Evergreen")}`,
  ],
  Aspen: [
    "/GroupedWork/7/Home",
    () => `${byAddress("Aspen")}<div id="main-content">A record</div><div class="row"><div id="more-details-accordion"></div></div>`,
  ],
  EPrints: ["/id/eprint/7/", () => `${byAddress("EPrints")}<div class="ep_tm_page_content"><div class="ep_summary_content">A record</div></div>`],
  SLiMS: ["/index.php?p=show_detail&id=7&keywords=", () => `<h4>A record</h4><div itemprop="associatedMedia"></div>${byAddress("SLiMS")}`],
  "Aspen, for a work with one record": ["/Record/7", () => `${byAddress("Aspen")}<div id="main-content">A record</div><div id="more-details-accordion"></div>`],
  OJS: ["/index.php/journal/en/article/view/7", () => `<article class="obj_article_details"><h1>A record</h1></article>${byAddress("OJS")}`],
  "a single-page app": ["/app/7", () => singlePage('showRecord("7");')],
};

before(async () => {
  environment = await TestEnvironment.start();
  for (const [address, page] of Object.values(SYSTEMS)) environment.pages.set(address.split("?")[0], () => HEADER + page());
  environment.pages.set("/app", () => singlePage(""));
  await environment.seedLists(["7", "neighbour"], ["8", "other"], ["a/b 1", HOSTILE], ["slow", "late"]);
  // "On 8" would be the volume after "On 7".
  await environment.api("documents", [{ document_id: "8", title: "Eight" }]);
  await environment.api("recompute", {});
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

for (const [system, [address]] of Object.entries(SYSTEMS)) {
  test(`in ${system} the page loads while the widget hangs, and the box follows`, async () => {
    const page = await environment.openVisitor(++visitors);
    environment.holdPattern = /widget\.js/;
    await page.goto(environment.site + address, { waitUntil: "load" });
    await waitUntil("the widget is asked for", () => environment.held.length);
    environment.release();
    await page.getByRole("link", { name: "On neighbour" }).waitFor();
    assert.deepEqual(environment.getSentBodies(visitors, "views").map((view) => view.document_id), ["7"]);
  });
}

test("the page of a removed EPrints item asks for nothing", async () => {
  environment.pages.set("/8/", () => `${byAddress("EPrints")}<h1>Item Removed</h1><div class="ep_tm_page_content"></div>`);
  const [page, requests] = [await environment.openVisitor(++visitors), environment.requests.length];
  await page.goto(`${environment.site}/8/`, { waitUntil: "networkidle" });
  assert.equal(environment.requests.length, requests);
});

test("the code for Primo has no syntax beyond ES2015, which is all that its build compiles", () => {
  const code = environment.readRecipe("Single-page apps") + environment.readRecipe("Primo");
  assert.deepEqual(new Linter().verify(code, { languageOptions: { ecmaVersion: 2015, sourceType: "script" } }), []);
});

test("markup in ids and titles stays text", async () => {
  environment.pages.set("/vufind/Record/a%2Fb%201", () => withFirstLine("VuFind", "a/b 1"));
  environment.pages.set("/record", (query) => withFirstLine("VuFind", query.get("id")));
  const page = await environment.openVisitor(++visitors);
  await page.goto(`${environment.site}/vufind/Record/a%2Fb%201`);
  assert.equal(await getLinks(page).textContent(), `On ${HOSTILE}`);
  assert.equal(await page.locator("img").count(), 0);
  await getLinks(page).click();
  await page.getByRole("link", { name: "On a/b 1" }).waitFor();
  assert.equal(new URL(page.url()).searchParams.get("id"), HOSTILE);
});

for (const library of ["@hotwired/turbo/dist/turbo.es2017-umd.js", "turbolinks/dist/turbolinks.js"]) {
  test(`with ${library} each record has its own box, after Back too`, async () => {
    const code = fs.readFileSync(fileURLToPath(import.meta.resolve(library)), "utf8");
    environment.head = `<meta name="csp-nonce" content="${NONCE}"><script nonce="${NONCE}" src="/library.js"></script>`;
    environment.pages.set("/turbo/7", () => `<a href="/turbo/8">Next</a>${blacklight("7")}`);
    environment.pages.set("/turbo/8", () => blacklight("8"));
    const page = await environment.openVisitor(++visitors, { bypassCSP: library.startsWith("turbolinks") });
    await page.route("**/library.js", (route) => route.fulfill({ contentType: "text/javascript", body: code }));
    const showsOnly = (title) => waitUntil(`the box holds ${title}`, async () => String(await getLinks(page).allTextContents()) === title);
    await page.goto(`${environment.site}/turbo/7`);
    await showsOnly("On neighbour");
    await page.evaluate(() => (window.isFirstLoad = true));
    await page.getByRole("link", { name: "Next" }).click();
    await showsOnly("On other");
    await page.goBack();
    await showsOnly("On neighbour");
    assert.ok(await page.evaluate(() => window.isFirstLoad));
    assert.deepEqual(environment.getSentBodies(visitors, "views").map((view) => view.document_id), ["7", "8"]);

    // The script arrives only after the reader has left its page.
    const hasty = await environment.openVisitor(++visitors, { bypassCSP: true });
    await hasty.route("**/library.js", (route) => route.fulfill({ contentType: "text/javascript", body: code }));
    environment.holdPattern = /widget\.js/;
    const addLate = `const late = document.createElement("script"); late.src = "${environment.base}widget.js";
      Object.assign(late.dataset, { document: "7", target: "main" }); addEventListener("load", () => setTimeout(() => document.body.append(late)));`;
    environment.pages.set("/turbo/late", () => `<a href="/turbo/other">Next</a>${script(addLate)}`);
    environment.pages.set("/turbo/other", () => "<h1>No record</h1>");
    await hasty.goto(`${environment.site}/turbo/late`);
    await waitUntil("the widget is asked for", () => environment.held.length);
    await hasty.getByRole("link", { name: "Next" }).click();
    await hasty.getByText("No record").waitFor();
    environment.release();
    await waitUntil("the widget has run", () => hasty.evaluate(() => !!window.alsoviewed));
    await hasty.evaluate(() => window.alsoviewed.show("8"));
    await waitUntil("a later view arrives", () => environment.getSentBodies(visitors, "views").length);
    assert.deepEqual(environment.getSentBodies(visitors, "views").map((view) => view.document_id), ["8"]);
    environment.head = "";
  });
}

test("a single-page app tries again after a failed load", async () => {
  const page = await environment.openVisitor(++visitors);
  await page.route("**/widget.js", (route) => route.abort());
  await Promise.all([page.waitForEvent("requestfailed"), page.goto(`${environment.site}/app/7`)]);
  await waitUntil("the failure is noticed", () => page.evaluate(() => !window.alsoviewedIsRequested));
  await page.unroute("**/widget.js");
  await page.evaluate(() => window.showRecord("8"));
  assert.equal(await getLinks(page).textContent(), "On other");
});

test("a single-page app discards late replies, counts a view once, and resets for a kiosk", async () => {
  const page = await environment.openVisitor(++visitors);
  await page.goto(`${environment.site}/app`);
  const show = (...ids) => page.evaluate((ids) => ids.forEach((id) => window.showRecord(id)), ids);
  environment.holdPattern = /document=slow/;
  await show("slow");
  await waitUntil("the reply is held", () => environment.held.length);
  await show("7", "7");
  await getLinks(page).waitFor();
  await Promise.all([page.waitForEvent("requestfinished", (request) => request.url().includes("slow")), environment.release()]);
  await show("7");
  assert.deepEqual(await getLinks(page).allTextContents(), ["On neighbour"]);
  await show(null);
  assert.equal(await page.locator("#also-viewed").innerHTML(), "");

  await page.evaluate(() => window.alsoviewed.reset());
  await show("7");
  await waitUntil("the next person's view arrives", () => environment.getSentBodies(visitors, "views").length === 3);
  assert.deepEqual(environment.getSentBodies(visitors, "views").map((view) => [view.document_id, "token" in view]), [["slow", false], ["7", false], ["7", true]]);
});
