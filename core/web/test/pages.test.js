// Four pages are the four validators. Each test goes on from the one before.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { openBrowser, until } from "./harness.js";

const SHARED = {
  chainId: "pages",
  keepBlocks: 8,
  timing: { viewTimeoutMs: 500, maxViewTimeoutMs: 2000 },
};
let browser, validators;
/** By validator index; closed pages are left out. */
const pages = new Map();
const said = [];
/** The hash that any page has ever reported for each height. */
const hashes = new Map();

before(async () => (browser = await openBrowser()));
after(() => browser.close());
afterEach(async () => {
  for (const index of pages.keys()) {
    const { blocks, errors, notices } = await seen(index);
    for (const { height, hash } of blocks) {
      assert.equal(hash, hashes.get(height) ?? hash);
      hashes.set(height, hash);
    }
    assert.deepEqual([errors, notices.filter((type) => type !== "skipped")], [[], []]);
  }
  assert.deepEqual(browser.uncaught, []);
});

const status = (index) => pages.get(index).evaluate(() => globalThis.node.running.status);
const seen = (index) => pages.get(index).evaluate(() => globalThis.node.seen);
const words = (index) => pages.get(index).evaluate(() => globalThis.node.words());
const all = async (probe) => (await Promise.all([...pages.keys()].map(probe))).every(Boolean);

async function join(index, options) {
  if (!pages.has(index)) pages.set(index, await browser.newPage());
  await pages
    .get(index)
    .evaluate((options) => globalThis.fixtures.join(options), { ...SHARED, index, ...options });
}

async function close(index) {
  await pages.get(index).close();
  pages.delete(index);
}

/** Submits a word at one page, and waits until all open pages have it in a final block. */
async function finalize(index) {
  const word = `word ${said.length}`;
  said.push(word);
  await pages.get(index).evaluate((word) => globalThis.node.say(word), word);
  await until(`all have ${word}`, () => all(async (each) => (await words(each)).includes(word)));
  for (const each of pages.keys()) assert.deepEqual(await words(each), said);
}

const voting = () =>
  until("all vote", () => all(async (index) => (await status(index)).standing === "voting"));

test("four pages finalize blocks over data channels, with receipts", async () => {
  for (const index of [0, 1, 2, 3]) await join(index, { lease: "first" });
  validators = await pages.get(0).evaluate(() => globalThis.fixtures.validators);
  await voting();
  await until("all are linked", () =>
    all((index) =>
      pages.get(index).evaluate(() => globalThis.node.transport.connected.length === 3),
    ),
  );
  for (const index of [0, 1, 2, 3]) await finalize(index);
  for (const index of pages.keys()) {
    const results = (await seen(index)).blocks.flatMap(({ results }) => results);
    assert.deepEqual(
      results,
      said.map((word, place) => [word, String(place + 1)]),
    );
  }
});

let gone;

test("closing the leader's page changes the view", async () => {
  const { view, leader } = await until("all are in one view", async () => {
    const first = await status(0);
    return (await all(async (index) => (await status(index)).view === first.view)) && first;
  });
  gone = validators.indexOf(leader);
  await close(gone);
  await finalize((gone + 2) % 4);
  const changes = (await Promise.all([...pages.keys()].map(seen))).flatMap(
    ({ viewChanges }) => viewChanges,
  );
  assert.ok(changes.some((change) => change.view > view && change.leader !== leader));
});

test("a reloaded page rejoins from IndexedDB, and its vote makes the quorum", async () => {
  // One of them has a lower key than a peer, and one a higher, so both ways of calling are tried.
  for (const index of pages.keys()) {
    await browser.reload(pages.get(index));
    await join(index);
    assert.ok((await status(index)).height > 0);
    await finalize(index);
  }
});

test("a page that missed more blocks than peers keep takes their state, and votes", async () => {
  const [other] = pages.keys();
  for (let block = 0; block < SHARED.keepBlocks; block++) await finalize(other);
  await join(gone);
  await until("it has caught up", async () => (await words(gone)).length === said.length);
  assert.deepEqual((await seen(gone)).notices, ["skipped"]);
  await voting();
  await close(other);
  await finalize(gone);
});

test("a second tab can't open a running key's storage, and takes over when the first closes", async () => {
  const [index] = pages.keys();
  const tab = await browser.newPage();
  const refusal = await tab.evaluate((index) => {
    const { quorate, genesisOf, validators } = globalThis.fixtures;
    const whose = { chain: quorate.chainOf(genesisOf("pages")), publicKey: validators[index] };
    return quorate.IndexedDbStorage.open({ ...whose, waitMs: 10 }).catch(({ code }) => code);
  }, index);
  assert.equal(refusal, "locked");
  const first = pages.get(index);
  pages.set(index, tab);
  await Promise.all([join(index), first.close()]);
  await finalize(index);
});

test("the guide's example runs", async () => {
  const counters = [await browser.newPage(), await browser.newPage()];
  for (const [index, page] of counters.entries()) {
    await page.evaluate(async (index) => {
      const { keys, validators, signalling } = globalThis.fixtures;
      const { join } = await import("/guide2.js");
      globalThis.counter = await join(
        validators.slice(0, 2),
        keys[index],
        signalling("counter", validators[index]),
        "first",
      );
    }, index);
  }
  await counters[0].evaluate(() => globalThis.counter.increment());
  await until("the other page shows it", async () => /^1 at block/.test(await counters[1].title()));
});
