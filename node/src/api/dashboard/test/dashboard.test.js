// One visit to the dashboard of a network that falls apart. The tests run in order.
// With SCREENSHOTS=DIR it also saves pictures there.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { Network, PATIENCE_MS } from "./network.js";

const DESKTOP = { width: 1240, height: 800 };
const PHONE = { width: 360, height: 740 };

const network = new Network();
const [requests, faults] = [[], []];
let browser, page;

const sees = (selector, hasText) => page.locator(selector).filter({ hasText }).first().waitFor();
const focused = () => page.evaluate(() => document.activeElement.id);
const keyOf = async (node) => (await (await fetch(`${network.url(node)}/v1/status`)).json()).node;

async function lookUp(query, kind = "any") {
  await page.selectOption("#lookup-kind", kind);
  await page.fill("#lookup-text", query);
  await page.press("#lookup-text", "Enter");
}

/** Nothing may reach past the edge of a phone or a desktop. */
async function fits(name) {
  for (const size of [PHONE, DESKTOP]) {
    await page.setViewportSize(size);
    const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    for (const colorScheme of process.env.SCREENSHOTS ? ["light", "dark"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${size.width}-${colorScheme}.png`), fullPage: true });
    }
    assert.equal(excess, 0, `${name} at ${size.width} pixels`);
  }
}

before(async () => {
  await network.create();
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--no-proxy-server"] });
  page = await browser.newPage({ viewport: DESKTOP });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  const reply = await page.goto(network.url(0));
  assert.match(reply.headers()["content-security-policy"], /^default-src 'none'; script-src 'self';/);
});

after(async () => {
  await browser?.close();
  await network.remove();
});

test("it plots a network under load, and shows its validators and lanes", async () => {
  await sees("#validators .note", "4 of 4 online, 3 needed.");
  await sees("#validators td", "leader");
  await sees("#throughput strong", /^0$/);
  network.load(40);
  await sees("#height strong", /\d\d/);
  await sees("#throughput strong", /^[1-9]/);
  await sees("#latency strong", /^[1-9]/);
  await page.locator("#latency .line[d*=L]").waitFor({ state: "attached" });
  await sees("#lanes tr", /^tillshop/);
  await sees("#lanes tr:has-text('core') td:nth-child(5)", /^[1-9]/);
  await fits("healthy");
});

test("a killed validator is missing, and its views are given up with a reason", async () => {
  const key = (await keyOf(3)).slice(0, 8);
  await network.kill(3);
  await sees("#validators .note", `3 of 4 online, 3 needed. Missing: ${key}.`);
  await sees(`#validators tr:has-text("${key}")`, "missing");
  await sees(`#views tr:has-text("${key}")`, "leader gone");
  await sees("#findings li", new RegExp(`Validator ${key} .*is unreachable`));
  await sees("#state", "Degraded");
  await fits("degraded");
  await network.kill("load");
});

test("a transaction, its block and an account are found with the keyboard alone", async () => {
  const account = await keyOf(2);
  const { id, height } = await network.sign("tx", "transfer", account, "123456789");
  const type = async (text) => {
    await page.keyboard.press("/");
    await page.keyboard.type(`${text}\n`);
  };
  await type(id);
  await sees("#result-title", `Transaction ${id}`);
  await sees("#result-body", "committed");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await sees("#result-title", `Block ${height}`);
  await sees("#result-body a", id);
  await fits("block");
  await page.goBack();
  await sees("#result-title", `Transaction ${id}`);

  await type(account);
  await sees("#result-title", `Account ${account}`);
  await sees("#result-body", "123456789");
  await type("99999999");
  await sees("#result-body", "there is no block 99999999");
  await page.keyboard.press("Escape");
  await page.locator("#result").waitFor({ state: "hidden" });
  assert.equal(await focused(), "lookup-text");
});

test("a name is found by any of its spellings, and a wrong one is explained", async () => {
  await network.sign("name", "claim", "xn--bcher-kva.p2p", "--hash", "<i>hs://abc</i>");
  await lookUp("Bücher.p2p");
  await sees("#result-title", "Name Bücher.p2p");
  await sees("#result-body", /provisional.*<i>hs:\/\/abc<\/i>/);
  await fits("name");
  await lookUp("no name");
  await sees("#result-title", "Can't look up no name");
  await sees("#result-body", "domain");
});

test("users' text stays text", async () => {
  const [key, value] = ["<b>a/b?c#d</b>", `<img src=x onerror="alert(1)">\u202e${"x".repeat(300)}`];
  await network.sign("tx", "put", key, value);
  await lookUp(key, "key");
  await sees("#result-title", `Key ${key}`);
  await sees("#result-body", value.replace("\u202e", "\\u{202e}"));
  assert.equal(await page.locator("#result img, #result b").count(), 0);
  await fits("text");
  await page.click("#result-close");
});

test("sessions of the broadcast are listed, newest first", async () => {
  // On loopback no mempool lacks a transaction for long enough to open one.
  const session = { bytes: 3 << 20, chunks: 1, chunks_needed: 2, ready: 0, ready_needed: 3 };
  const sessions = [{ ...session, height: 7, stage: "delivered" }, { ...session, height: 8, stage: "recovering" }];
  await page.route("**/rbc/sessions", (route) => route.fulfill({ json: { sessions } }));
  await sees("#sessions tbody tr:first-child", "8recovering3 MiB1 / 20 / 3");
  await page.unroute("**/rbc/sessions");
});

test("it says when the quorum is lost, and when the node is unreachable", async () => {
  await network.kill(2, "SIGTERM");
  await sees("#findings .error", "Too few validators: 2 of 4");
  await sees("#state", "Failing");
  await network.kill(0);
  await sees("#outage", "The node is unreachable");
  assert.match(await page.title(), /^Unreachable/);
  await fits("unreachable");
});

test("it asks for a token when the node comes back with one, and recovers", async () => {
  const token = await network.lock(0);
  [0, 2, 3].forEach((node) => network.start(node));
  await sees("#state", "Token needed");
  assert.equal(await focused(), "token-text");
  await fits("token");
  await page.keyboard.type("wrong\n");
  await sees("#token", "That token was not accepted");
  await page.keyboard.type(`${token.trim()}\n`);
  await sees("#validators .note", "4 of 4 online");
  assert.equal(await page.locator("#outage:visible, #token:visible, .stale").count(), 0);
  assert.ok(requests.every((url) => !url.includes(token.trim())));
  await page.click("#forget");
  await sees("#state", "Token needed");
});

test("it has asked no other host, and broken no rule of its policy", () => {
  assert.deepEqual(requests.filter((url) => !url.startsWith(`${network.url(0)}/`)), []);
  assert.deepEqual(faults, []);
});
