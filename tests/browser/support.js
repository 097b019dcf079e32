// The real binary behind a sub-path proxy, a catalogue site on another origin, and Chromium or Firefox.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import axe from "axe-core";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

export const ROOT = path.resolve(import.meta.dirname, "../..");
const BINARY = path.resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/alsoviewed");
export const ADMIN_KEY = "the-admin-key";
export const NONCE = "c2l0ZS1ub25jZQ";
export const HOSTILE = `"><img src=x onerror=alert(1)>&amp;/..?#`;

/** @param {string} description @param {() => unknown} condition */
export async function waitUntil(description, condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(25)) {
    assert.ok(Date.now() < deadline, `timed out waiting until ${description}`);
  }
}

/** @param {http.RequestListener} handler */
export async function listen(handler) {
  const server = http.createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** Starts the machine's own browser. Playwright cannot drive a stock Firefox, so Puppeteer does. @param {string} name Chromium or Firefox. */
function launchBrowser(name) {
  const programs = name === "Firefox" ? ["firefox-esr", "firefox"] : ["chromium", "chromium-browser"];
  const candidates = process.env.PATH.split(path.delimiter).flatMap((directory) => programs.map((program) => path.join(directory, program)));
  const executablePath = process.env[name.toUpperCase()] ?? candidates.find((file) => fs.existsSync(file));
  assert.ok(executablePath, `install ${name}, or name it in ${name.toUpperCase()}`);
  if (name === "Chromium") return chromium.launch({ executablePath });
  // A new profile would call its maker's servers.
  return puppeteer.launch({ executablePath, browser: "firefox", extraPrefsFirefox: { "network.dns.forceResolve": "127.0.0.1" } });
}

/** @param {string} text */
export const escape = (text) => text.replace(/[&<>"']/g, (c) => `&#${c.charCodeAt(0)};`);
/** @param {string} code */
export const script = (code) => `<script nonce="${NONCE}">${code}</script>`;
/** @param {import("playwright-core").Page} page */
export const getLinks = (page) => page.locator(".alsoviewed a");
/** Returns once the widget has done all that it does for the page's record. @param {import("playwright-core").Page} page */
export const waitForNetworkIdle = (page) => page.waitForLoadState("networkidle");

export class TestEnvironment {
  /** What the catalogue site serves, by path. */
  pages = new Map();
  /** The function that answers for each image of the site, by path. */
  images = new Map();
  /** Extra HTML for the head of each page. */
  head = "";
  /** Every request that reached the proxy. */
  requests = [];
  /** Requests whose URL it matches are held until `release`. */
  holdPattern = null;
  held = [];
  errors = [];
  log = "";

  /** @param {{command?: string, settings?: string, file?: ?string, browser?: string}} [options] `file` is the whole settings file, or null for none. */
  static async start({ command = "serve", settings = "", file, browser = "Chromium" } = {}) {
    const environment = new TestEnvironment();
    environment.catalog = command === "demo" ? "demo" : "main";
    environment.temporary = fs.mkdtempDisposableSync(path.join(os.tmpdir(), "alsoviewed-browser-"));
    environment.directory = environment.temporary.path;
    environment.proxy = await listen((request, response) => environment.forward(request, response));
    environment.opac = await listen((request, response) => environment.servePage(request, response));
    environment.base = `http://127.0.0.1:${environment.proxy.address().port}/alsoviewed/`;
    environment.site = `http://localhost:${environment.opac.address().port}`;
    const config = path.join(environment.directory, "settings.toml");
    const catalog = `origins = ["${environment.site}"]\nurl_template = "${environment.site}/record?id={id}"`;
    fs.writeFileSync(config, file ?? `[catalogs.main]\n${catalog}\nvisits.idle = "5s"\n${settings}`);
    environment.env = {
      PATH: process.env.PATH,
      HOME: process.env.HOME,
      RUST_LOG: "debug",
      ALSOVIEWED_CONFIG: file === null ? "" : config,
      ALSOVIEWED_DATA_DIR: environment.directory,
      ALSOVIEWED_ADMIN_KEY: ADMIN_KEY,
    };
    await environment.launch(BINARY, [command, "--listen", "127.0.0.1:0"], environment.env);

    try {
      environment.browser = await launchBrowser(browser);
    } catch (error) {
      await environment.stop();
      throw error;
    }
    return environment;
  }

  async launch(program, parameters, env) {
    const earlier = this.log.length;
    this.service = spawn(program, parameters, { env });
    this.service.stderr.on("data", (text) => (this.log += text));
    await waitUntil("the service listens", () => {
      assert.equal(this.service.exitCode, null, this.log);
      return (this.direct = this.log.slice(earlier).match(/listening on (\S+)\n/)?.[1]);
    });
  }

  async signIn(page, key = ADMIN_KEY, address = "admin") {
    await page.goto(this.base + address);
    await page.getByLabel("Staff or admin key").fill(key);
    await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Sign in" }).click()]);
  }

  async stopService() {
    if (this.service.exitCode !== null) return;
    this.service.kill();
    await once(this.service, "exit");
  }

  async stop() {
    await this.browser?.close();
    for (const server of [this.proxy, this.opac]) server.close().closeAllConnections();
    await this.stopService();
    this.temporary.remove();
  }

  /** Gives each visitor an address of their own, as a reverse proxy would see it. */
  async forward(request, response) {
    const body = Buffer.concat(await request.toArray());
    this.requests.push({ url: request.url, headers: request.headers, body: String(body) });
    if (this.holdPattern?.test(request.url)) await new Promise((resolve) => this.held.push(resolve));
    if (!request.url.startsWith("/alsoviewed/")) return response.writeHead(404).end();
    const visitor = request.headers["user-agent"]?.match(/Visitor\/(\d+)/)?.[1] ?? 0;
    const headers = { ...request.headers, "x-forwarded-for": `198.51.100.${visitor}` };
    const url = this.direct + request.url.slice("/alsoviewed".length);
    http
      .request(url, { method: request.method, headers }, (upstream) => upstream.pipe(response.writeHead(upstream.statusCode, upstream.headers)))
      .on("error", () => response.writeHead(502).end("Bad gateway"))
      .end(body);
  }

  release() {
    this.holdPattern = null;
    this.held.splice(0).forEach((resolve) => resolve());
  }

  /** The policy allows nothing without the nonce but the plain script tag. */
  servePage(request, response) {
    const url = new URL(request.url, this.site);
    if (this.images.has(url.pathname)) return this.images.get(url.pathname)(response);
    const page = this.pages.get(url.pathname)?.(url.searchParams);
    if (!page) return response.writeHead(204).end();
    const policy = `default-src 'none'; img-src 'self'; style-src 'nonce-${NONCE}'; connect-src 'self' ${this.base}; script-src 'nonce-${NONCE}'`;
    const tag = page.includes(`<script src="${this.base}`) ? ` ${this.base}` : "";
    response.writeHead(200, { "content-type": "text/html; charset=utf-8", "content-security-policy": policy + tag });
    response.end(`<!doctype html><html lang="${url.searchParams.get("lang") ?? "en"}"><meta name="viewport" content="width=device-width"><title>Catalogue</title>${this.head}<main>${page}</main>`);
  }

  /** A new browser profile. Script errors and policy violations go to `errors`. */
  async openVisitor(number, options = {}) {
    const userAgent = `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/130.0 Visitor/${number}`;
    const context = await (this.browser.newContext?.({ userAgent, ...options }) ?? this.browser.createBrowserContext());
    const page = await context.newPage();
    await page.setUserAgent?.({ userAgent });
    page.setDefaultTimeout(15_000);
    page.on("pageerror", (error) => this.errors.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && this.errors.push(message.text()));
    return page;
  }

  /** The bodies that visitor `number` has posted to a route. */
  getSentBodies(number, route) {
    const matching = this.requests.filter(({ headers }) => headers["user-agent"]?.endsWith(`Visitor/${number}`));
    return matching.filter(({ url }) => url.endsWith(`/${route}`)).map(({ body }) => JSON.parse(body));
  }

  async api(route, body) {
    const init = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    const response = await fetch(`${this.direct}/v1/catalogs/${this.catalog}/${route}`, { headers, ...init });
    assert.equal(response.status, 200, await response.clone().text());
    return response.json();
  }

  /** Makes each `[id, ...others]` a list of `others` for `id`, titled "On ID" so that no two titles are similar. */
  async seedLists(...lists) {
    const pairs = lists.flatMap(([id, ...others]) => others.map((other) => [id, other]));
    const sessions = pairs.flatMap((pair) => Array(12).fill(pair)).concat(Array(2_000).fill(["filler-1", "filler-2"]));
    await this.api("events", sessions.flatMap((ids, n) => ids.map((id) => ({ session_id: `private-session-${lists[0][0]}-${n}`, document_id: id }))));
    await this.api("documents", lists.flat().map((id) => ({ document_id: id, title: `On ${id}` })));
    await this.api("recompute", {});
  }

  run(...parameters) {
    return execFileSync(BINARY, parameters, { env: this.env, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
  }

  /** The first block of code under a heading of the manual, pointed at this service. */
  readDocCode(file, heading) {
    const section = fs.readFileSync(path.join(ROOT, "docs", file), "utf8").split(`# ${heading}\n`)[1];
    return section.match(/```\w+\n(.*?)```/s)[1].replaceAll("https://library.example.org/alsoviewed/", this.base);
  }

  readRecipe(heading) {
    return this.readDocCode("recipes.md", heading);
  }

  /** The manual's snippet, with the nonce and these `data-` attributes. */
  buildSnippet(data = {}) {
    const attributes = Object.entries(data).map(([name, value]) => ` data-${name}="${escape(value)}"`);
    return this.readDocCode("widget.md", "The snippet").replace(/^.*/, () => `<script nonce="${NONCE}"${attributes.join("")}>`);
  }
}

/** @param {import("playwright-core").Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  assert.deepEqual(violations.map(({ id, nodes }) => [id, nodes[0].html]), []);
}
