// What library staff do on the dashboard, and what readers then see.
import assert from "node:assert/strict";
import fs from "node:fs";
import { after, afterEach, before, test } from "node:test";

import { ADMIN_KEY, TestEnvironment, assertAccessible, waitUntil, getLinks, script } from "./support.js";

const STAFF_KEY = "the-desk-key";
let environment;
let readers = 100;

async function getRecommendationIds(id) {
  const page = await environment.openVisitor(++readers);
  await page.goto(`${environment.site}/record?id=${id}`);
  await getLinks(page).first().waitFor();
  return page;
}
const getTexts = (page) => page.locator(".alsoviewed :is(h2, a)").allTextContents();

before(async () => {
  environment = await TestEnvironment.start({ settings: `staff_keys.desk = "${STAFF_KEY}"\n[catalogs.law]` });
  environment.pages.set("/record", (query) => environment.buildSnippet({ document: query.get("id"), votes: "on" }));
  environment.pages.set("/", () => `<h1>Home</h1>${environment.buildSnippet({ list: "popular", days: "7", exclude: "a" })}${environment.buildSnippet({ list: "rising" })}`);
  await environment.seedLists(["a", "b", "c"], ["x", "y", "z"]);
  await environment.api("documents", [{ document_id: "gem", title: "A hidden gem" }]);
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

test("a reader sees a block and a pick, and sees them undone", async () => {
  const page = await environment.openVisitor(1);
  await environment.signIn(page, STAFF_KEY, "admin/document?id=a");
  const entry = page.locator("#box li", { hasText: "On b" });
  assert.match(await entry.textContent(), /Both were opened in 12 sessions/);
  await entry.getByText("Pick or block").click();
  await entry.getByLabel("A note for staff").fill("A <b>complaint</b>");
  await page.keyboard.press("Enter");
  await entry.getByRole("button", { name: "Block" }).click();
  await page.getByRole("status").getByText(/^Blocked “On b”.*A <b>complaint<\/b>/).waitFor();
  await page.getByRole("searchbox").fill("hidden gem");
  await page.getByRole("button", { name: "Find" }).click();
  await page.locator("#matches summary").click();
  await page.getByRole("button", { name: "Pick", exact: true }).click();
  await page.getByText("Picked by desk").waitFor();
  assert.deepEqual(await getTexts(await getRecommendationIds("a")), ["Staff picks", "A hidden gem", "Others also viewed", "On c"]);

  await page.getByRole("link", { name: "Rules" }).click();
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download as CSV" }).click()]);
  assert.match(environment.run("import", "rules", await file.path()), /2 used.*0 new or changed/s);
  for (const name of ["Undo the pick of A hidden gem", "Undo the block of On b"]) await page.getByRole("button", { name }).click();
  await page.getByText("0 rules").waitFor();
  assert.deepEqual(await getTexts(await getRecommendationIds("a")), ["Others also viewed", "On b", "On c"]);
});

test("a pair with bad votes is one click from being blocked, in a report that prints", async () => {
  const reader = await getRecommendationIds("x");
  await reader.getByRole("button", { name: "Not useful: On y" }).click();
  await waitUntil("the vote counts", async () => (await environment.api("stats")).recent.votes_down);
  const page = await environment.openVisitor(2);
  await environment.signIn(page, STAFF_KEY, "admin/report");
  await assertAccessible(page);
  await page.getByRole("button", { name: "Block On y for On x" }).click();
  await page.locator("#votes").getByText("Blocked").waitFor();
  assert.deepEqual(await getTexts(await getRecommendationIds("x")), ["Others also viewed", "On z"]);
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Votes as CSV" }).click()]);
  assert.match(fs.readFileSync(await file.path(), "utf8"), /x,On x,y,On y,0,1,true/);
  await page.emulateMedia({ media: "print" });
  assert.equal(await page.locator("button:visible, input:visible, nav:visible").count(), 0);
});

test("a staff key is refused elsewhere, and the admin key switches catalogues on any page", async () => {
  const page = await environment.openVisitor(3);
  await environment.signIn(page, STAFF_KEY);
  assert.deepEqual(await page.locator("header a").allTextContents(), ["main", "Overview", "Records", "Rules", "Popular", "Report", "Quality", "Experiments", "Audit trail", "Box"]);
  for (const address of ["admin?catalog=law", "admin/setup"]) {
    assert.equal((await page.goto(environment.base + address)).status(), 403);
    assert.match(await page.getByRole("alert").textContent(), /for another catalog|takes the role manager/);
  }
  const admin = await environment.openVisitor(4);
  await environment.signIn(admin, undefined, "admin/report?catalog=main");
  await admin.getByRole("link", { name: "law" }).click();
  await admin.getByRole("heading", { name: "Report for law" }).waitFor();
});

test("a home page shows what is popular, and its clicks are no views", async () => {
  const page = await environment.openVisitor(5);
  await page.goto(`${environment.site}/`);
  await getLinks(page).first().waitFor();
  assert.deepEqual((await getTexts(page)).slice(0, 2), ["Popular titles", "On x"]);
  await assertAccessible(page);
  await Promise.all([page.waitForResponse(/views$/), getLinks(page).first().click()]);
  await waitUntil("the view is left out", async () => (await environment.api("stats")).recent.ignored.from_box === 1);
  const { impressions, clicks } = (await environment.api("stats")).recent.by_kind.popular;
  assert.deepEqual([impressions, clicks], [1, 1]);
});

test("a list that is run twice shows once, and lends a later record's box none of its attributes", async () => {
  const page = await environment.openVisitor(6);
  const list = environment.buildSnippet({ list: "popular", exclude: "b" });
  environment.pages.set("/app", () => `${list}${list}<div id="also-viewed"></div>${script(environment.readRecipe("Single-page apps"))}`);
  await page.goto(`${environment.site}/app`, { waitUntil: "networkidle" });
  await page.evaluate(() => window.showRecord("a"));
  await page.locator("#also-viewed").getByRole("link", { name: "On b" }).waitFor();
  assert.equal(await page.getByRole("heading", { name: "Popular titles" }).count(), 1);
});

test("a part that only Show more reveals counts as shown, but not as another box", async () => {
  await environment.api("documents", [1, 2, 3, 4, 5].map((n) => ({ document_id: `pick${n}`, title: `Pick ${"x".repeat(n)}` })));
  await environment.api("rules", [1, 2, 3, 4, 5].map((n) => ({ document_id: "c", pick: `pick${n}` })));
  const shown = async () => {
    await environment.api("recompute", {});
    const { impressions, by_kind } = (await environment.api("stats")).recent;
    return [impressions, by_kind.pick.impressions, by_kind.tested.impressions];
  };
  const before = await shown();
  await (await getRecommendationIds("c")).getByRole("button", { name: "Show more" }).click();
  await waitUntil("both parts count", async () => (await shown()).every((count, place) => count === before[place] + 1));
});

test("a double click on Undo removes one rule, even if its second click lands on the next page", async () => {
  await environment.api("rules", ["b", "c", "z"].map((block) => ({ document_id: "gem", block })));
  const [page, countRules] = [await environment.openVisitor(7), async () => (await environment.api("rules")).length];
  await environment.signIn(page, STAFF_KEY, "admin/rules");
  const [before, undo] = [await countRules(), page.getByRole("button", { name: /^Undo/ }).first()];
  await Promise.all([page.waitForEvent("load"), undo.click()]);
  const { x, y } = await undo.boundingBox();
  await page.evaluate(() => document.getAnimations().forEach((animation) => (animation.pause(), (animation.currentTime = 300))));
  await page.mouse.click(x + 5, y + 5);
  await page.waitForLoadState("networkidle");
  assert.equal(await countRules(), before - 1);
});

test("a link from another site keeps the sign-in, and a change after it has ended is reported as unsaved", async () => {
  const page = await environment.openVisitor(8);
  await environment.signIn(page, STAFF_KEY);
  environment.pages.set("/intranet", () => `<a href="${environment.base}admin/document?id=x&utm_source=intranet">Record</a>`);
  await page.goto(`${environment.site}/intranet`);
  await page.getByRole("link").click();
  await page.locator("#box summary").first().click();
  await page.context().clearCookies();
  await page.getByRole("button", { name: "Pick", exact: true }).click();
  await page.getByRole("alert").getByText("your change was not saved").waitFor();
  await page.getByLabel("Staff or admin key").fill(STAFF_KEY);
  await page.keyboard.press("Enter");
  await page.getByRole("status").getByText("was not saved").waitFor();
});

test("a manager makes a key, and changes a setting after seeing its effect", async () => {
  const page = await environment.openVisitor(9);
  await environment.signIn(page, ADMIN_KEY, "admin/keys?catalog=law");
  await page.getByLabel("Name").fill("Branch <East>");
  await page.getByLabel(/^Manager/).check();
  await page.getByRole("button", { name: "Make the key" }).click();
  const [key, manager] = [await page.locator("#key").textContent(), await environment.openVisitor(10)];
  await assertAccessible(page);
  await environment.signIn(manager, key, "admin/settings");
  await manager.getByLabel("Address of a cover").fill("https://covers.test/{isbn}.jpg");
  await manager.keyboard.press("Enter");
  await manager.getByRole("alert").getByText("fetch covers from covers.test").waitFor();
  await assertAccessible(manager);
  await manager.getByRole("button", { name: "Yes, save the change" }).click();
  await manager.getByRole("status").getByText("Changed cover_template").waitFor();
  await page.getByText("Revoke", { exact: true }).click();
  await page.getByRole("button", { name: "Revoke for good" }).click();
  await page.getByRole("status").getByText("Revoked the key “Branch <East>”").waitFor();
  assert.equal((await manager.reload()).status(), 401);
});

test("every page is accessible, and fits a phone without breaking a number", async () => {
  await environment.api("documents", [{ document_id: "filler-2", suppressed: true }]);
  const page = await environment.openVisitor(11, { viewport: { width: 320, height: 700 } });
  await environment.signIn(page, ADMIN_KEY, "admin?catalog=main");
  const addresses = await page.locator("header nav:not(.catalogs) a").evaluateAll((links) => links.map((link) => link.href));
  const others = ["suppressed?", "document?id=a", "document?q=on&for=a", "imports?kind=log", "setup?system=Koha&site=lib.test", "report?from=x", "nothing?"];
  for (const address of [...addresses, ...others.map((path) => `${environment.base}admin/${path}&catalog=main`)]) {
    await page.goto(address);
    await page.locator("details").evaluateAll((all) => all.forEach((details) => (details.open = true)));
    await assertAccessible(page);
    const faults = await page.evaluate(() => {
      const isBroken = (cell) => {
        const range = new Range();
        range.selectNodeContents(cell);
        return /^[\d,.%-]+$/.test(cell.textContent) && range.getClientRects().length > 1;
      };
      return [document.documentElement.scrollWidth > innerWidth, [...document.querySelectorAll("td, th, b")].some(isBroken)];
    });
    assert.deepEqual(faults, [false, false], address);
  }
});
