// From an empty installation to a styled box, with no shell after the start.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { ADMIN_KEY, ROOT, TestEnvironment, assertAccessible, waitUntil, getLinks, script } from "./support.js";

const HEADING = `Readers' "picks" </script>`;

/** As Koha exports it: 001 holds another system's number. */
const record = (id, title) => `<record><leader>00000nam a2200000 a 4500</leader><controlfield tag="001">ocm${id}99</controlfield>
  <datafield tag="100" ind1="1" ind2=" "><subfield code="a">Austen, Jane</subfield></datafield>
  <datafield tag="245" ind1="1" ind2="0"><subfield code="a">${title}</subfield></datafield>
  <datafield tag="999" ind1=" " ind2=" "><subfield code="c">${id}</subfield></datafield></record>`;

for (const [start, file] of [["no settings file", null], ["the shipped settings file", fs.readFileSync(path.join(ROOT, "config/alsoviewed.toml"), "utf8")]]) {
  test(`with ${start}`, async (context) => {
    const environment = await TestEnvironment.start({ file });
    context.after(() => environment.stop());
    const page = await environment.openVisitor(1);
    const click = (name, role = "button") => page.getByRole(role, { name, exact: true }).click();
    const upload = async (link, name, content, preview) => {
      await click("Set-up", "link");
      await click(link, "link");
      await page.locator("[name=files]").setInputFiles({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });
      await click("Upload and preview");
      await page.getByText(preview).waitFor();
      await assertAccessible(page);
      await click("Import");
      await page.getByText("Imported", { exact: true }).waitFor();
    };
    await environment.signIn(page, ADMIN_KEY, "");
    await page.getByRole("link", { name: "Set up your catalogue" }).click();
    await page.getByLabel("System").selectOption("Koha");
    await page.getByLabel("The address at which").fill(`${environment.site}/cgi-bin/koha/opac-main.pl`);
    await page.getByRole("button", { name: "Show the steps" }).click();
    await page.locator("#settings").waitFor();
    await assertAccessible(page);
    assert.equal(await page.getByText("To do", { exact: true }).count(), 3);
    await click("Save");
    await page.getByRole("status").waitFor();

    const records = [record(7, "Emma"), record(8, "Persuasion"), record(9, "Sanditon")].join("");
    await upload("Upload records", "records.xml", `<collection xmlns="http://www.loc.gov/MARC21/slim">${records}</collection>`, "would store 3 new or changed records");
    const loans = Array.from({ length: 300 }, (_, borrower) => (borrower < 20 ? [7, 9] : [100, 101]).map((id) => `${borrower},${id},2024-03-14\n`)).flat();
    await upload("Upload loans", "loans.csv", "borrowernumber,biblionumber,issuedate\n" + loans.join(""), "biblionumber as document");

    await click("Box", "link");
    await page.getByLabel("Record to preview").fill("emma");
    await page.getByLabel(/^Layout/).selectOption("grid");
    await page.getByLabel("Your own heading").fill(HEADING);
    await waitUntil("the preview shows the loans' pair", async () => {
      await page.getByLabel("Your own heading").dispatchEvent("input", { bubbles: true });
      return page.frameLocator("iframe").locator(".alsoviewed-layout-grid").getByRole("heading", { name: HEADING }).waitFor({ timeout: 1500 }).then(() => true, () => false);
    });
    assert.equal((await environment.api("stats")).recent.impressions, 0);
    const code = await page.locator("#snippet").textContent();
    await click("Set-up", "link");
    assert.equal(await page.getByText("To do", { exact: true }).count(), 1);
    environment.pages.set("/cgi-bin/koha/opac-detail.pl", () => `<div id="catalogue_detail_biblio" data-biblionumber="7"></div>${script(code)}`);
    const reader = await environment.openVisitor(2);
    await reader.goto(`${environment.site}/cgi-bin/koha/opac-detail.pl?biblionumber=7`);
    assert.equal(await getLinks(reader).first().getAttribute("href"), `${environment.site}/cgi-bin/koha/opac-detail.pl?biblionumber=9`);
    assert.equal(await reader.locator(".alsoviewed-layout-grid h2").first().textContent(), HEADING);
    await waitUntil("every step is done", async () => (await page.reload(), (await page.getByText("Done", { exact: true }).count()) === 3));
    assert.deepEqual(environment.errors, []);
  });
}
