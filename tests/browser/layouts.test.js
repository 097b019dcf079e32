// The layouts and the lists, in both browsers. Set SCREENSHOT_DIRECTORY to keep a picture of each page.
// It uses only the calls that Playwright and Puppeteer share.
import assert from "node:assert/strict";
import path from "node:path";
import { after, afterEach, before, describe, test } from "node:test";

import { HOSTS, seedRecords } from "./hosts.js";
import { NONCE, TestEnvironment, assertAccessible, waitUntil } from "./support.js";

for (const browser of ["Chromium", "Firefox"]) {
  describe(browser, () => {
    let environment;
    let page;

    /** Opens `html`, and waits until it has `boxCount` boxes. */
    async function openPage(html, boxCount = 1) {
      environment.pages.set("/page", () => html);
      await page.goto(`${environment.site}/page`);
      await waitUntil("the boxes appear", async () => (await page.$$(".alsoviewed")).length === boxCount);
    }
    const buildSnippet = (data) => environment.buildSnippet({ document: "v2", ...data });
    const listTexts = (selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));
    const getTexts = (name) => listTexts(`.alsoviewed-${name}`);
    const getStyle = (selector, name) => page.$eval(selector, (element, name) => getComputedStyle(element)[name], name);
    const setWidth = (width) => (page.setViewportSize ?? page.setViewport).call(page, { width, height: 900 });
    const pressEnter = (selector) => page.focus(selector).then(() => page.keyboard.press("Enter"));

    before(async () => {
      environment = await TestEnvironment.start({ browser });
      await seedRecords(environment);
      page = await environment.openVisitor(1);
      await setWidth(1280);
    });
    after(() => environment.stop());
    afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

    for (const [name, buildPage] of Object.entries(HOSTS)) {
      test(`each layout fits the ${name} site, is accessible, and has targets of 24 px`, async () => {
        const layouts = ["list", "grid", "carousel"];
        const snippets = layouts.map((layout, index) => buildSnippet({ layout, covers: "on", list: ["new", "series", "shelf"][index] }));
        for (const [index, layout] of layouts.entries()) {
          await openPage(buildPage(buildSnippet({ layout, covers: "on", votes: layout === "list" ? "on" : "off" }) + snippets[index]), 2);
          for (const width of [1280, 320]) {
            await setWidth(width);
            assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${layout} at ${width} px`);
            const listSmall = (all) => all.filter((one) => !one.hidden && Math.min(one.offsetWidth, one.offsetHeight) < 24).map((one) => one.outerHTML);
            assert.deepEqual(await page.$$eval(".alsoviewed :is(a, button)", listSmall), []);
            const directory = process.env.SCREENSHOT_DIRECTORY;
            if (directory) await page.screenshot({ path: path.join(directory, `${browser}-${name}-${layout}-${width}.png`), fullPage: true });
          }
          assert.equal(await getStyle(".alsoviewed-item", "display"), "grid");
          await assertAccessible(page);
        }
        await setWidth(1280);
      });
    }

    test("a missing, broken or one-pixel cover leaves a tile, and nothing moves as covers load", async () => {
      const { promise: isReleased, resolve: release } = Promise.withResolvers();
      const images = new Map(environment.images);
      images.forEach((respond, name) => environment.images.set(name, (response) => isReleased.then(() => respond(response))));
      const measure = () => page.$$eval(".alsoviewed-item, .alsoviewed-link", (all) => all.map((one) => JSON.stringify(one.getBoundingClientRect())));
      await openPage(["list", "grid"].map((layout) => buildSnippet({ layout, covers: "on", list: "shelf", document: "word" })).join(""), 2);
      const positions = await measure();
      release();
      environment.images = images;
      const listTiles = () => page.$$eval(".alsoviewed-track .alsoviewed-tile", (all) => all.filter((one) => one.checkVisibility({ visibilityProperty: true })).map((one) => one.textContent));
      await waitUntil("the covers have loaded", () => page.evaluate(() => [...document.images].every((image) => getComputedStyle(image).opacity === "1")));
      assert.deepEqual(await listTiles(), ["ألف ليلة وليلة", "Donaudampfschifffahrtsgesellschaftskapitänspatent", "Knots"]);
      assert.deepEqual(await measure(), positions);
    });

    test("a site's rules for the classes win, and plain has no styles", async () => {
      const rules = `<style nonce="${NONCE}">.alsoviewed-item { padding-top: 31px } .alsoviewed { --alsoviewed-cover-width: 70px }</style>`;
      await openPage(rules + buildSnippet({ covers: "on" }) + buildSnippet({ list: "new", layout: "plain", covers: "on" }), 2);
      assert.deepEqual([await getStyle(".alsoviewed-item", "paddingTop"), await getStyle(".alsoviewed-tile", "width")], ["31px", "70px"]);
      assert.deepEqual([await getStyle(".alsoviewed-new li", "display"), await getStyle(".alsoviewed-new a", "fontWeight")], ["list-item", "400"]);
      assert.deepEqual(await listTexts(".alsoviewed-new .alsoviewed-tile"), []);
    });

    test("the carousel scrolls by keyboard, in either direction of writing", async () => {
      for (const direction of ["ltr", "rtl"]) {
        await openPage(`<div dir="${direction}">${buildSnippet({ layout: "carousel" })}</div>`);
        const isAtStart = () => page.$eval(".alsoviewed-previous", (button) => button.ariaDisabled === "true");
        await waitUntil("it is at its start", isAtStart);
        await pressEnter(".alsoviewed-next");
        await waitUntil("it has scrolled", async () => !(await isAtStart()));
        await pressEnter(".alsoviewed-previous");
        await waitUntil("it has scrolled back", isAtStart);
        const titles = await getTexts("link");
        await page.focus(".alsoviewed-link");
        for (const title of titles.slice(1)) {
          await page.keyboard.press("Tab");
          assert.deepEqual(await listTexts(":focus"), [title]);
          const isInView = (link) => link.getBoundingClientRect().left >= 0 && link.getBoundingClientRect().right <= innerWidth;
          await waitUntil(`${title} is in view`, () => page.$eval(":focus", isInView));
        }
      }
    });

    test("a series opens around the record, with the next volume marked, and shows the rest on request", async () => {
      await openPage(buildSnippet({ list: "series", document: "v5" }));
      assert.deepEqual(await getTexts("edition"), [3, 4, 5, 6, 7].map((number) => `Volume ${number}`));
      assert.deepEqual(await getTexts("badge"), ["This title", "Next volume"]);
      assert.deepEqual(await listTexts("[aria-current=page]"), ["Tides. Vol. 5"]);
      await pressEnter(".alsoviewed-more");
      assert.deepEqual(await getTexts("link"), [1, 2, 3, 4, 5, 6, 7, 8].map((number) => `Tides. Vol. ${number}`));
      assert.deepEqual(await listTexts(":focus"), ["Tides. Vol. 1"]);
    });

    test("every list takes a heading, and a cart leaves out what it holds", async () => {
      const lists = ["series", "editions", "shelf", "new"];
      const cart = environment.buildSnippet({ documents: "v2; nights", heading: "cart" });
      await openPage(lists.map((list) => buildSnippet({ list, heading: list })).join("") + cart, 5);
      assert.deepEqual(await getTexts("heading"), [...lists, "cart", "Similar titles"]);
      assert.deepEqual(await listTexts(".alsoviewed-editions small"), ["Ann Ode", "2018, audiobook, French"]);
      assert.match(String(await listTexts(".alsoviewed-tested a")), /^A very long title.*maps$/);
      const getImpressions = async (kind) => (await environment.api("stats")).recent.by_kind[kind].impressions;
      await waitUntil("the lists are counted", async () => (await getImpressions("cart")) && (await getImpressions("editions")));
    });

    test("the snippets of releases 0.1 and 0.2 still show a box and send the view", async () => {
      const source = `${environment.base}widget.js`;
      const snippets = {
        Knots: `<script src="${source}" async referrerpolicy="no-referrer" data-document="Knots"></script>`,
        Charts: `<script nonce="${NONCE}" data-document="Charts">(function (here) {
          const add = () => {
            const script = document.createElement("script");
            Object.assign(script.dataset, here.dataset);
            Object.assign(script, { src: "${source}", referrerPolicy: "no-referrer", nonce: here.nonce });
            here.after(script);
          };
          addEventListener("load", () => setTimeout(add));
        })(document.currentScript);</script>`,
      };
      for (const [id, snippet] of Object.entries(snippets)) {
        await openPage(`<h1>A record</h1>${snippet}`);
        assert.equal((await getTexts("link")).length, 5);
        await waitUntil("the view is sent", () => environment.getSentBodies(1, "views").some((view) => view.document_id === id));
      }
    });

    test("the page loads while the widget hangs, and the box appears while an image hangs", async (context) => {
      const other = await environment.openVisitor(2);
      context.after(() => environment.release());
      environment.holdPattern = /widget\.js/;
      environment.pages.set("/slow-service", () => buildSnippet({}));
      await other.goto(`${environment.site}/slow-service`, { waitUntil: "load" });
      environment.release();
      await other.waitForSelector(".alsoviewed");
      environment.images.set("/hanging.svg", () => {});
      environment.pages.set("/slow-image", () => `<img alt="" src="/hanging.svg">${buildSnippet({})}`);
      await other.goto(`${environment.site}/slow-image`, { waitUntil: "domcontentloaded" });
      await other.waitForSelector(".alsoviewed");
      assert.equal(await other.evaluate(() => document.readyState), "interactive");
    });
  });
}
