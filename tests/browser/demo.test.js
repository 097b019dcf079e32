// The demo, as a newcomer meets it.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";

import { TestEnvironment, assertAccessible, waitUntil, getLinks } from "./support.js";

let demo;

async function search(page, words) {
  await page.getByRole("searchbox").fill(words);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

before(async () => (demo = await TestEnvironment.start({ command: "demo" })));
after(() => demo.stop());
afterEach(() => assert.deepEqual(demo.errors.splice(0), []));

test("it leads from a search to a live box, and on to the reasons without a key", async () => {
  const page = await demo.openVisitor(1);
  await page.goto(demo.direct);
  await page.getByRole("region", { name: "On the rise" }).getByRole("link", { name: "Kidnapped" }).waitFor();
  await page.getByRole("region", { name: "Popular titles" }).waitFor();
  await assertAccessible(page);
  await search(page, "moonstone");
  const [view] = await Promise.all([page.waitForResponse(/\/views$/), page.getByRole("link", { name: "The Moonstone" }).click()]);
  assert.deepEqual(await view.json(), { accepted: true });
  await page.locator(".box").getByRole("link", { name: "The Woman in White" }).waitFor();
  await assertAccessible(page);
  await page.getByRole("link", { name: "Why this list?" }).click();
  await page.getByRole("heading", { name: "The Moonstone" }).waitFor();
  await assertAccessible(page);
  await page.getByRole("button", { name: "Suppress this record" }).click();
  await page.getByLabel("Staff or admin key").waitFor();
});

test("its search takes names as people type them", async () => {
  const page = await demo.openVisitor(1);
  await page.goto(demo.direct);
  for (const [words, first] of [
    ["Bronte", /Brontë/],
    ["Alice's Adventures in Wonderland", /^Alice’s/],
    ["H.G. Wells", /Wells/],
    ["Austen, Jane", /Jane Austen/],
  ]) {
    await search(page, words);
    assert.match(await page.locator(".shelf a").first().textContent(), first);
  }
});

test("it shows a series, other editions and the shelf, and its search tells editions apart", async () => {
  const page = await demo.openVisitor(1);
  await page.goto(demo.direct);
  await search(page, "pride and prejudice");
  assert.equal(new Set(await page.locator(".shelf a").allTextContents()).size, 3);
  await page.locator(".shelf a").first().click();
  await page.getByRole("region", { name: "Other editions" }).getByText("audiobook").waitFor();
  await page.getByRole("region", { name: "On the shelf" }).getByText("This title").waitFor();
  await search(page, "warden");
  await page.locator(".shelf a").first().click();
  await page.getByRole("link", { name: "Deutsch" }).click();
  await page.getByRole("region", { name: "In dieser Reihe" }).getByText("Nächster Band").waitFor();
});

test("every page fits the smallest phone, with targets for a thumb", async () => {
  const page = await demo.openVisitor(1, { viewport: { width: 320, height: 640 } });
  for (const address of ["/", "/?q=austen", `/?q=${"x".repeat(60)}`, "/record?id=b1", "/record?id=b14", "/no/such/page"]) {
    await page.goto(demo.direct + address, { waitUntil: "networkidle" });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, address);
    const isSmall = (all) => all.filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44).map((one) => one.outerHTML);
    assert.deepEqual(await page.locator("a:not(.alsoviewed *), button:not(.alsoviewed *)").evaluateAll(isSmall), [], address);
  }
  await page.getByRole("heading", { name: "There is no such page" }).waitFor();
  assert.equal((await (await fetch(`${demo.direct}/v1/no/such/route`)).json()).status, 404);
});

test("its one reader is not taken for a proxy", async () => {
  const page = await demo.openVisitor(1);
  await page.goto(`${demo.direct}/record?id=b1`);
  await getLinks(page).first().waitFor();
  await page.evaluate(() => Promise.all(Array.from({ length: 30 }, (_, index) => window.alsoviewed.show(`b${index + 2}`))));
  await waitUntil("the views are counted", async () => (await demo.api("stats")).recent.page_views >= 30);
  assert.deepEqual((await demo.api("stats")).warnings, []);
});
