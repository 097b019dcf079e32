import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";

import { HOSTILE, TestEnvironment, assertAccessible, escape, waitUntil, getLinks, waitForNetworkIdle } from "./support.js";

const MANY = ["m1", "m2", "m3", "m4", "m5", "m6", "m7"];
let environment;

const open = (page, id, more = "") => page.goto(`${environment.site}/record?id=${encodeURIComponent(id)}&search=private-words${more}`);

before(async () => {
  environment = await TestEnvironment.start();
  // A plain script tag works as well as the snippet. Parameters such as data-votes become its attributes.
  environment.pages.set("/record", (query) => {
    const attributes = [...query].filter(([name]) => name.startsWith("data-")).map(([name, value]) => `${name}="${escape(value)}"`);
    return `<h1>A record</h1><script src="${environment.base}widget.js" async referrerpolicy="no-referrer"
      data-document="${escape(query.get("id"))}" ${attributes.join(" ")}></script><p id="after">The page goes on.</p>`;
  });
  await environment.seedLists(["7", "koha-neighbour"], ["many", ...MANY], ["a/b 1", HOSTILE]);
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

test("three visitors teach a pair, and a fourth sees it once their visits have ended", async () => {
  await environment.api("documents", [{ document_id: "emma", title: "Emma" }]);
  for (const number of [1, 2, 3]) {
    const page = await environment.openVisitor(number);
    for (const id of ["persuasion", "emma"]) {
      await Promise.all([page.waitForResponse(/\/views$/), open(page, id)]);
    }
    assert.equal(await page.locator(".alsoviewed").count(), 0);
    assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  }
  await waitUntil("the visits end", async () => !(await environment.api("stats")).open_visits && !(await environment.api("stats")).backlog);
  await environment.api("recompute", {});

  const page = await environment.openVisitor(4);
  await open(page, "persuasion");
  await page.getByRole("heading", { name: "Others also viewed", level: 2 }).waitFor();
  assert.deepEqual(await getLinks(page).allTextContents(), ["Emma"]);
  await getLinks(page).click();
  await page.waitForURL(`${environment.site}/record?id=emma`);
  await waitUntil("the view from the box is left out", async () => (await environment.api("stats")).recent.ignored.from_box === 1);
  assert.equal((await environment.api("stats")).recent.clicks, 1);
});

test("it shows five entries, more on request, and takes votes, all accessibly", async () => {
  await environment.api("documents", [{ document_id: "m1", title: "ألف ليلة وليلة", author: "Anonymous" }]);
  const page = await environment.openVisitor(8);
  await open(page, "many", "&data-votes=on&data-token=private-token");
  await getLinks(page).first().waitFor();
  assert.equal(await getLinks(page).count(), 5);
  assert.equal(await getLinks(page).first().evaluate((link) => getComputedStyle(link).direction), "rtl");
  await assertAccessible(page);
  await page.getByRole("button", { name: "Show more" }).press("Enter");
  assert.equal(await getLinks(page).count(), 7);
  assert.equal(await page.locator(":focus").textContent(), "On m6");
  await page.getByRole("button", { name: "Not useful: On m2" }).click();
  await page.getByText("Thank you").waitFor();
  await assertAccessible(page);
  await waitUntil("the vote is counted", async () => (await environment.api("stats")).recent.votes_down === 1);
});

test("similar titles follow under their own heading, with filters, covers and what tells editions apart", async () => {
  const byOde = (document_id, title, more) => ({ document_id, title, author: "Ode, Ann", format: "book", ...more });
  await environment.api("documents", [
    byOde("a/b 1", "On a/b 1"),
    byOde("o1", "Bees", { year: 1990, cover_url: `${environment.site}/cover.svg` }),
    byOde("o2", "Bees", { year: 2001, format: "video" }),
    ...["Cats", "Dogs", "Eels"].map((title) => byOde(title, title, { language: "fre" })),
  ]);
  await environment.api("recompute", {});
  const page = await environment.openVisitor(19);
  await page.route("**/cover.svg", (route) => route.fulfill({ contentType: "image/svg+xml", body: '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="30"/>' }));
  const shown = async (more) => {
    await open(page, "a/b 1", more);
    await getLinks(page).first().waitFor();
    return [await page.locator(".alsoviewed h2").allTextContents(), await getLinks(page).count(), await page.locator(".alsoviewed img").count()];
  };
  assert.deepEqual(await shown(""), [["Others also viewed", "Similar titles"], 5, 0]);
  await page.getByRole("button", { name: "Show more" }).click();
  assert.deepEqual((await page.locator(".alsoviewed-edition").allTextContents()).sort(), ["1990, book", "2001, video"]);
  await assertAccessible(page);
  await waitUntil("both kinds are counted", async () => (await environment.api("stats")).recent.by_kind.similar.impressions > 0);
  assert.deepEqual(await shown("&data-similar=off"), [["Others also viewed"], 1, 0]);
  assert.deepEqual(await shown("&data-language=fre&lang=de"), [["Ähnliche Titel"], 3, 0]);
  assert.deepEqual(await shown("&data-format=book;map&data-covers=on"), [["Similar titles"], 4, 1]);
  await environment.api("documents", [{ document_id: "a/b 1", author: null }]);
});

test("it speaks the page's language or the site's own words, and has no votes unless asked", async () => {
  const page = await environment.openVisitor(9);
  for (const [more, heading] of [
    ["&lang=de-AT", "Andere sahen auch an"],
    ["&lang=fr", "D’autres ont aussi consulté"],
    ["&data-lang=es", "Otros también consultaron"],
    ["&lang=zh-TW", "其他讀者也瀏覽了"],
    ["&lang=tlh", "Others also viewed"],
    ["&data-heading=Katso+myös&data-level=3", "Katso myös"],
  ]) {
    await open(page, "7", more);
    assert.equal(await page.locator(more.includes("level") ? ".alsoviewed h3" : ".alsoviewed h2").textContent(), heading);
    assert.equal(await page.locator(".alsoviewed button").count(), 0);
  }
});

test("it can collect without showing, and show without collecting until consent", async () => {
  const [collecting, showing] = [await environment.openVisitor(10), await environment.openVisitor(11)];
  await open(collecting, "7", "&data-show=off");
  await open(showing, "7", "&data-collect=off");
  await Promise.all([waitForNetworkIdle(collecting), waitForNetworkIdle(showing)]);
  assert.deepEqual([await getLinks(collecting).count(), environment.getSentBodies(10, "views").length], [0, 1]);
  assert.deepEqual([await getLinks(showing).count(), environment.getSentBodies(11, "views"), environment.getSentBodies(11, "feedback")], [1, [], []]);
  await showing.evaluate(() => window.alsoviewed.consent());
  await waitUntil("the view follows consent", () => environment.getSentBodies(11, "views").length === 1);
});

test("Global Privacy Control and Do Not Track switch collecting off", async () => {
  for (const [number, property, value] of [[12, "globalPrivacyControl", true], [13, "doNotTrack", "1"]]) {
    const page = await environment.openVisitor(number);
    await page.addInitScript(([property, value]) => Object.defineProperty(navigator, property, { value }), [property, value]);
    await open(page, "7");
    await getLinks(page).waitFor();
    await page.evaluate(() => window.alsoviewed.consent());
    await waitForNetworkIdle(page);
    assert.deepEqual([environment.getSentBodies(number, "views"), environment.getSentBodies(number, "feedback")], [[], []]);
  }
});

test("a page in the background counts only once it is seen", async () => {
  const page = await environment.openVisitor(14);
  // A headless browser has no background tabs.
  await page.addInitScript(() => Object.defineProperty(document, "visibilityState", { value: "hidden", writable: true }));
  await open(page, "7");
  await waitForNetworkIdle(page);
  assert.deepEqual([environment.getSentBodies(14, "views"), environment.getSentBodies(14, "feedback")], [[], []]);
  await page.evaluate(() => {
    document.visibilityState = "visible";
    for (const event of ["visibilitychange", "visibilitychange"]) document.dispatchEvent(new Event(event));
  });
  await waitUntil("the impression arrives", () => environment.getSentBodies(14, "feedback").length === 1);
  assert.equal(environment.getSentBodies(14, "views").length, 1);
});

test("a slow service leaves the box hidden", async () => {
  const page = await environment.openVisitor(15);
  environment.holdPattern = /recommendations/;
  await Promise.all([page.waitForEvent("requestfailed"), open(page, "7")]);
  environment.release();
  assert.equal(await page.locator(".alsoviewed").count(), 0);
});

test("the next volume is among the first five entries, however many are tested", async () => {
  const others = ["o1", "o2", "o3", "o4", "o5", "o6"];
  await environment.seedLists(["tides1", ...others]);
  await environment.api("documents", [1, 2].map((number) => ({ document_id: `tides${number}`, title: `Tides. Vol. ${number}` })));
  await environment.api("recompute", {});
  const page = await environment.openVisitor(77);
  await open(page, "tides1");
  await page.getByRole("heading", { name: "Similar titles" }).waitFor();
  assert.deepEqual((await getLinks(page).allTextContents()).slice(4), ["Tides. Vol. 2"]);
  await page.getByRole("button", { name: "Show more" }).click();
  assert.equal(await getLinks(page).count(), others.length + 1);
});

test("no request tells the page's address, and nothing private is kept", async () => {
  assert.ok(environment.requests.length > 50);
  for (const request of environment.requests) {
    assert.ok(!request.headers.referer && !request.headers.cookie && !JSON.stringify(request).includes("private-words"), request.url);
  }
  const page = await environment.openVisitor(16);
  await Promise.all([page.waitForResponse(/\/views$/), open(page, "7", "&data-token=private-token")]);
  const kept = { dump: environment.run("database", "pg_dump"), metrics: await (await fetch(`${environment.direct}/metrics`)).text(), log: environment.log };
  assert.ok(kept.dump.includes("koha-neighbour") && kept.log.includes('route="views"'));
  for (const secret of ["198.51.100", "\xc6\x33\x64\x10", "Visitor/", "AppleWebKit", "private-"]) {
    const spellings = [secret, Buffer.from(secret, "latin1").toString("hex")];
    for (const [source, text] of Object.entries(kept)) {
      assert.ok(!spellings.some((spelling) => text.includes(spelling)), `the ${source} holds ${secret}`);
    }
  }
});

test("with the service stopped the page is unharmed", async () => {
  const [cached, fresh] = [await environment.openVisitor(17), await environment.openVisitor(18)];
  await open(cached, "7");
  await getLinks(cached).waitFor();
  await environment.stopService();
  await cached.evaluate(() => window.alsoviewed.show("many"));
  await open(fresh, "7");
  for (const page of [cached, fresh]) {
    assert.equal(await page.locator("main").innerText(), "A record\n\nThe page goes on.");
  }
});
