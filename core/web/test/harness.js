// A loopback server for the installed package, and headless Chromium to load it.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { delimiter, extname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { WebSocketServer } from "ws";

const DEADLINE_MS = 120_000;
const TYPES = { ".js": "text/javascript", ".wasm": "application/wasm", ".html": "text/html" };
/** A fresh folder with the packed package installed in it, and the page. */
const SITE = process.env.QUORATE_SITE;

/** Waits until `probe` gives something truthy, and returns that. */
export async function until(what, probe) {
  const deadline = Date.now() + DEADLINE_MS;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${what}`);
    await sleep(50);
  }
}

async function serveFile(request, response) {
  const path = new URL(request.url, "http://127.0.0.1").pathname;
  try {
    const body = await readFile(join(SITE, path));
    response.writeHead(200, { "content-type": TYPES[extname(path)] ?? "text/plain" }).end(body);
  } catch {
    response.writeHead(404).end();
  }
}

/** Joins each two sockets that ask for one path. `tamper` may replace what passes between them. */
function relay(sockets, hooks) {
  const waiting = new Map();
  sockets.on("connection", (socket, { url }) => {
    const other = waiting.get(url);
    if (other?.readyState !== socket.OPEN) {
      socket.pause();
      waiting.set(url, socket);
      return;
    }
    waiting.delete(url);
    for (const [from, to] of [
      [socket, other],
      [other, socket],
    ]) {
      from.on("message", (message) => hooks.tamper(message).forEach((each) => to.send(each)));
      from.on("close", () => to.close());
      from.resume();
    }
  });
}

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!found) throw new Error("install chromium, or set CHROMIUM to its path");
  return found;
}

export async function openBrowser() {
  if (!SITE) throw new Error("run these tests through .ci/checks/web");
  const server = createServer(serveFile).listen(0, "127.0.0.1");
  await once(server, "listening");
  const sockets = new WebSocketServer({ server });
  const hooks = { tamper: (message) => [message] };
  relay(sockets, hooks);
  const host = `127.0.0.1:${server.address().port}`;
  const browser = await chromium.launch({
    executablePath: findChromium(),
    timeout: DEADLINE_MS,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--allow-loopback-in-peer-connection",
      "--use-fake-device-for-media-stream",
    ],
  });
  // With these permissions, pages learn their loopback address and announce no mDNS names.
  const context = await browser.newContext({ permissions: ["camera", "microphone"] });
  context.setDefaultTimeout(DEADLINE_MS);
  const uncaught = [];
  context.on("weberror", (failure) => uncaught.push(failure.error().stack));
  const ready = (page) => page.waitForFunction(() => globalThis.fixtures).then(() => page);

  return {
    origin: `http://${host}`,
    relayUrl: `ws://${host}`,
    hooks,
    uncaught,
    async newPage() {
      const page = await context.newPage();
      await page.goto(`http://${host}/page.html`);
      return ready(page);
    },
    async reload(page) {
      await page.reload();
      await ready(page);
    },
    async close() {
      await browser.close();
      for (const socket of sockets.clients) socket.terminate();
      server.close();
    },
  };
}
