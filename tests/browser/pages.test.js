// The dashboard and /docs behind a sub-path.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";

import { ADMIN_KEY, TestEnvironment, assertAccessible } from "./support.js";

const TITLE = "Java <b>Code</b> Engineering";
const LONG = "0b6e9a52".repeat(20);
let environment;

async function find(page, words) {
  await page.getByRole("link", { name: "Records" }).click();
  await page.getByRole("searchbox").fill(words);
  await page.getByRole("button", { name: "Find" }).click();
}

before(async () => {
  environment = await TestEnvironment.start({ settings: 'lists.method = "classic"' });
  // The histogram of the LSD paper's example.
  const counts = [87, 17, 2, 5, 3, 1, 1, 1].flatMap((neighbours, index) => Array(neighbours).fill(index + 1));
  const sessions = counts.flatMap((count, index) => Array(count).fill(`site${index}`));
  await environment.api("events", sessions.flatMap((id, session_id) => [id, "java"].map((document_id) => ({ session_id, document_id }))));
  await environment.api("documents", [{ document_id: "java", title: TITLE }, { document_id: LONG, title: LONG }, { document_id: "site115", title: `f${LONG}` }]);
  await environment.api("rules", [{ document_id: "java", pick: LONG, note: LONG }]);
  await environment.api("recompute", {});
});
after(() => environment.stop());
afterEach(() => assert.deepEqual(environment.errors.splice(0), []));

test("signing in and out", async () => {
  const page = await environment.openVisitor(1);
  await environment.signIn(page, "wrong");
  await page.getByRole("alert").waitFor();
  await assertAccessible(page);
  await environment.signIn(page);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  assert.deepEqual((await page.context().cookies()).map((cookie) => cookie.path), ["/alsoviewed/admin"]);

  // A tab from before the last sign-in can still sign out, and the next person starts at the overview.
  await page.getByRole("link", { name: "Rules" }).click();
  const newer = await page.context().newPage();
  await page.context().clearCookies();
  await environment.signIn(newer);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.equal((await newer.reload()).status(), 401);
  await page.getByLabel("Staff or admin key").fill(ADMIN_KEY);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
});

test("a document found by its title has the paper's figure", async () => {
  const page = await environment.openVisitor(2);
  await environment.signIn(page);
  await find(page, "ENGINEERING java");
  await page.getByRole("link", { name: TITLE }).click();
  await page.getByRole("heading", { name: TITLE }).waitFor();

  const numbers = (selector, name) => page.locator(selector).evaluateAll((all, name) => all.map((one) => Number(one.getAttribute(name))), name);
  const [xs, ys, [cut]] = [await numbers("#plot circle", "cx"), await numbers("#plot circle", "cy"), await numbers("#plot line.cut", "x1")];
  // The first point is at 87 and the last at 1, which fixes the log scale.
  const value = (y) => 87 ** ((y - ys[7]) / (ys[0] - ys[7]));
  assert.deepEqual(ys.map((y) => Math.round(value(y))), [87, 17, 2, 5, 3, 1, 1, 1]);
  const curve = (await page.locator("#plot .expected").getAttribute("points")).trim().split(" ");
  [83.565, 21.355, 7.276, 2.789, 1.14, 0.486, 0.213, 0.095].forEach((expected, index) => {
    assert.ok(Math.abs(value(Number(curve[index].split(",")[1])) / expected - 1) < 0.02, `expected(${index + 1})`);
  });
  assert.ok(xs[2] < cut && cut < xs[3]);
  assert.equal(await page.locator("#plot circle.outlier").count(), 5);
});

test("a record can be suppressed and restored", async () => {
  const page = await environment.openVisitor(3);
  const first = async () => (await environment.api("recommendations?document=java")).recommendations[0].document_id;
  await environment.signIn(page);
  await find(page, "site116");
  await page.getByRole("button", { name: "Suppress this record" }).click();
  await page.getByText("the record is suppressed").first().waitFor();
  assert.equal(await first(), "site115");
  await page.getByRole("button", { name: "Restore this record" }).click();
  await page.getByRole("button", { name: "Suppress this record" }).waitFor();
  assert.equal(await first(), "site116");
});

test("a record that is both merged and suppressed can be restored", async () => {
  const page = await environment.openVisitor(5);
  await environment.api("documents", [{ document_id: "old", merged_into: "java", suppressed: true }]);
  await environment.signIn(page, ADMIN_KEY, "admin/document?id=old");
  await page.getByRole("button", { name: "Restore this record" }).click();
  await page.getByRole("button", { name: "Suppress its successor" }).waitFor();
  await page.getByRole("button", { name: "Suppress this record" }).waitFor();
  assert.equal((await environment.api("recommendations?document=old")).recommendations.length, 4);
});

test("every page is accessible, fits a phone, and asks nothing of other sites", async () => {
  const page = await environment.openVisitor(4, { viewport: { width: 320, height: 700 } });
  page.on("request", (request) => /^data:/.test(request.url()) || request.url().startsWith(environment.base) || environment.errors.push(request.url()));
  await environment.signIn(page);
  const records = ["", "?q=java", "?id=java", `?id=${LONG}`, "?q=nothing", "?q=0b6&for=java"].map((query) => `/document${query}`);
  const others = ["/rules", "/trends", "/report", "/report?from=never", "/setup", "/setup?system=Koha&site=opac.test"];
  for (const address of ["", ...records, ...others]) {
    await page.goto(`${environment.base}admin${address}`);
    await page.locator("details").evaluateAll((all) => all.forEach((one) => (one.open = true)));
    await assertAccessible(page);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, address);
  }
  await page.goto(`${environment.base}admin/setup?system=Another+system`);
  const documented = environment.readDocCode("widget.md", "The snippet").trim().replace("<script", '<script data-catalog="main"');
  assert.equal(await page.locator("#snippet").textContent(), documented);
});

test("the examples on /docs, run in order, end in a list", async (context) => {
  const environment = await TestEnvironment.start();
  context.after(() => environment.stop());
  const page = await environment.openVisitor(6);
  await page.goto(`${environment.base}docs/`);
  await page.getByRole("button", { name: "Authorize", exact: true }).click();
  await page.getByRole("textbox").fill(ADMIN_KEY);
  await page.getByRole("button", { name: "Apply credentials" }).click();
  await page.getByRole("button", { name: "Close" }).last().click();
  const run = async (name) => {
    const operation = page.locator(".opblock", { has: page.locator(`[data-path$="/${name}"]`) });
    if (!(await operation.getByRole("button", { name: "Execute" }).count())) {
      await operation.locator(".opblock-summary-control").click();
      await operation.getByRole("button", { name: "Try it out" }).click();
    }
    const [response] = await Promise.all([page.waitForResponse(new RegExp(`main/${name}`)), operation.getByRole("button", { name: "Execute" }).click()]);
    return response.json();
  };
  assert.deepEqual((await run("recommendations")).recommendations, []);
  const first = await page.locator("[data-path]").evaluateAll((all) => all.slice(0, 3).map((one) => one.dataset.path.split("/").pop()));
  for (const name of first) await run(name);
  assert.deepEqual((await run("recommendations")).recommendations.map((entry) => entry.title), ["Persuasion"]);
  const { paths } = await (await fetch(`${environment.direct}/openapi.json`)).json();
  assert.equal(paths["/v1/catalogs/{catalog}/events"].post.responses[401].content["application/problem+json"].example.status, 401);
});
