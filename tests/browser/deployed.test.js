// As a library runs it: over HTTPS behind the shipped nginx configuration.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";

import { ADMIN_KEY, ROOT, TestEnvironment, waitUntil, getLinks, listen } from "./support.js";

let environment;

/** Runs a program until the test ends. */
async function start(context, program, parameters, options) {
  const child = spawn(program, parameters, { stdio: "ignore", detached: true, ...options });
  await once(child, "spawn");
  context.after(() => (process.kill(-child.pid, "SIGKILL"), once(child, "exit")));
}

before(async () => {
  environment = await TestEnvironment.start();
  await environment.seedLists(["a", "b"]);
});
after(() => environment.stop());

test("behind nginx over HTTPS, the box and the dashboard's cookie work", async (context) => {
  const directory = fs.mkdtempSync(path.join(environment.directory, "nginx-"));
  const subject = ["-subj", "/CN=localhost", "-keyout", "key.pem", "-out", "certificate.pem"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject], { cwd: directory, stdio: "ignore" });
  const placeholder = await listen(() => {});
  const address = `127.0.0.1:${placeholder.address().port}`;
  await once(placeholder.close(), "close");
  const shipped = fs.readFileSync(path.join(ROOT, "config/nginx.conf"), "utf8").replace("http://127.0.0.1:8080", environment.direct);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path temp;`).join("");
  fs.writeFileSync(
    path.join(directory, "main.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr; events {} http { ${temporary} access_log off;
     server { listen ${address} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;\n${shipped} } }`,
  );
  await start(context, "/usr/sbin/nginx", ["-p", directory, "-c", "main.conf"]);
  await waitUntil("nginx listens", () => fs.existsSync(path.join(directory, "nginx.pid")));
  environment.base = `https://${address}/alsoviewed/`;

  const page = await environment.openVisitor(1, { ignoreHTTPSErrors: true });
  await environment.signIn(page, ADMIN_KEY, "admin/setup");
  await page.waitForURL(/setup$/);
  await page.getByRole("heading", { name: "Set-up" }).waitFor();
  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.secure, cookie.httpOnly, cookie.path], [true, true, "/alsoviewed/admin"]);

  environment.pages.set("/record", () => environment.buildSnippet({ document: "a" }));
  const [view] = await Promise.all([page.waitForResponse(/^https:.*views$/), page.goto(`${environment.site}/record`)]);
  assert.deepEqual([await view.json(), await getLinks(page).textContent(), environment.errors], [{ accepted: true }, "On b", []]);
});
