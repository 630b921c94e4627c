// Validators with parts of the test's own, in one page.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { openBrowser } from "./harness.js";

const OPTIONS = { timeout: 120_000 };
let browser, page;
before(async () => {
  browser = await openBrowser();
  page = await browser.newPage();
  await page.evaluate(() => {
    const { quorate, keys, validator, genesisOf } = globalThis.fixtures;
    const failure = (action) =>
      Promise.try(action).then(
        () => "none",
        ({ code }) => code,
      );
    const open = (chainId) =>
      quorate.IndexedDbStorage.open({
        chain: quorate.chainOf(genesisOf(chainId, 1)),
        publicKey: keys[0].publicKey,
      });
    /** The only validator of a chain. `transport.listener` takes frames for it. */
    const alone = async (chainId, options) => {
      const transport = {
        send() {},
        listen: (listener) => ((transport.listener = listener), () => {}),
      };
      const storage = options?.storage ?? (await open(chainId));
      return {
        transport,
        storage,
        ...(await validator(genesisOf(chainId, 1), {
          key: keys[0],
          transport,
          storage,
          ...options,
        })),
      };
    };
    Object.assign(globalThis.fixtures, { failure, open, alone });
  });
});
after(() => browser.close());
afterEach(() => assert.deepEqual(browser.uncaught, []));

test(
  "no commit vote leaves before its write is durable, and a failed write halts",
  OPTIONS,
  async () => {
    const outcome = await page.evaluate(async () => {
      const { keys, validators, validator, genesisOf, until } = globalThis.fixtures;
      const listeners = new Map();
      const held = [];
      let holding = false;
      let sent = 0;
      const start = (index) =>
        validator(genesisOf("durable", 2), {
          key: keys[index],
          lease: "first",
          timing: { viewTimeoutMs: 600_000 },
          storage: {
            load: async () => new Map(),
            write: () =>
              new Promise((resolve, reject) =>
                holding && index === 0 ? held.push({ resolve, reject }) : resolve(),
              ),
          },
          transport: {
            listen: (listener) => (listeners.set(validators[index], listener), () => {}),
            send(peer, frame) {
              if (index === 0) sent++;
              listeners.get(peer)?.onFrame(validators[index], frame);
            },
          },
        });
      const nodes = [await start(0), await start(1)];
      await until(() => nodes.every(({ running }) => running.status.standing === "voting"));
      nodes[0].say("first");
      await until(() => nodes.every(({ words }) => words().length === 1));
      await new Promise((resolve) => setTimeout(resolve));

      holding = true;
      nodes[0].say("second");
      await until(() => held.length);
      // Long enough to repeat all that it may say, several times.
      const enough = sent + 10;
      await until(() => sent > enough || nodes[1].words().length > 1);
      const whileHeld = nodes[1].words();
      holding = false;
      held.pop().resolve();
      await until(() => nodes.every(({ words }) => words().length === 2));
      await new Promise((resolve) => setTimeout(resolve));

      holding = true;
      nodes[0].say("third");
      await until(() => held.length);
      held.pop().reject(new Error("the disk is full"));
      await until(() => nodes[0].seen.errors.length);
      await nodes[1].running.stop();
      return {
        whileHeld,
        atEnd: nodes[1].words(),
        errors: nodes[0].seen.errors,
        status: nodes[0].running.status,
      };
    });
    assert.deepEqual(outcome.whileHeld, ["first"]);
    assert.deepEqual(outcome.atEnd, ["first", "second"]);
    assert.equal(outcome.status, undefined);
    assert.deepEqual(outcome.errors, [
      { code: "halted", message: "the validator has stopped: a write failed: the disk is full" },
    ]);
  },
);

test("IndexedDB's writes are strict, and whole or absent", OPTIONS, async () => {
  const outcome = await page.evaluate(async () => {
    const storage = await globalThis.fixtures.open("strict");
    const { put } = IDBObjectStore.prototype;
    const durability = new Set();
    IDBObjectStore.prototype.put = function (...values) {
      durability.add(this.transaction.durability);
      return put.apply(this, values);
    };
    await storage.write(
      new Map([
        ["a", Uint8Array.of(1)],
        ["b", Uint8Array.of(2)],
      ]),
    );
    await storage.write(new Map([["a", undefined]]));
    const failed = await storage
      .write(
        new Map([
          ["b", undefined],
          ["c", () => {}],
        ]),
      )
      .catch(({ name }) => name);
    IDBObjectStore.prototype.put = put;
    return { durability: [...durability], failed, records: [...(await storage.load())] };
  });
  assert.deepEqual(outcome, {
    durability: ["strict"],
    failed: "DataCloneError",
    records: [["b", Uint8Array.of(2)]],
  });
});

test(
  "frames that don't decode go to onError, never throw, and leave it running",
  OPTIONS,
  async () => {
    const { codes, words } = await page.evaluate(async () => {
      const { alone, until, validators } = globalThis.fixtures;
      const node = await alone("junk", { lease: "first" });
      let seed = 1;
      const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
      for (let round = 0; round < 2000; round++) {
        const frame = Uint8Array.from({ length: 24 + random(300) }, () => random(2) * random(256));
        frame.set(
          [1, 2 * random(2), 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, random(9), 0, 0, 0].slice(
            0,
            random(18),
          ),
        );
        node.transport.listener.onFrame(validators[1], frame);
      }
      node.transport.listener.onFrame("nobody", new Uint8Array());
      node.transport.listener.onFrame(validators[1], "text");
      node.say("alive");
      await until(() => node.words().length);
      await node.running.stop();
      return { codes: node.seen.errors.map(({ code }) => code), words: node.words() };
    });
    assert.ok(codes.filter((code) => code === "undecodable").length > 1900);
    assert.deepEqual(codes.slice(-2), ["undecodable", "undecodable"]);
    assert.deepEqual(words, ["alive"]);
  },
);

test(
  "transactions that are invalid, stale or that throw are turned down, and others run",
  OPTIONS,
  async () => {
    const { refusals, seen, words } = await page.evaluate(async () => {
      const { alone, until, failure } = globalThis.fixtures;
      const { running, say, seen, words } = await alone("refusals", { lease: "first" });
      say("boom");
      say("once");
      await until(() => words().length);
      const tries = [
        () => say("once"),
        () => say(1),
        () => say("x".repeat(70_000)),
        () => running.submit(Uint8Array.of(0)),
        () => running.submit("text"),
      ];
      const refusals = await Promise.all(tries.map(failure));
      await running.stop();
      return { refusals: [...refusals, await failure(() => say("late"))], seen, words: words() };
    });
    assert.deepEqual(refusals, ["stale", "invalid", "invalid", "invalid", "invalid", "halted"]);
    assert.deepEqual([words, seen.notices], [["once"], ["dropped"]]);
    assert.deepEqual(
      seen.errors.map(({ code }) => code),
      ["application", "application"],
    );
  },
);

test(
  "empty storage gets a lease only when asked, and storage serves one validator",
  OPTIONS,
  async () => {
    const outcome = await page.evaluate(async () => {
      const { alone, until, failure, open } = globalThis.fixtures;
      const mute = await alone("lost");
      const standing = mute.running.status.standing;
      const shared = await failure(() => alone("lost", { storage: mute.storage }));
      await mute.running.stop();
      const overridden = await alone("lost", { lease: "override" });
      overridden.say("back");
      await until(() => overridden.words().length);
      await overridden.running.stop();
      const twice = await failure(() => alone("lost", { lease: "first" }));
      const foreign = await failure(async () => alone("another", { storage: await open("lost") }));
      const again = await alone("lost");
      again.storage.close();
      return {
        standing,
        shared,
        twice,
        foreign,
        words: again.words(),
        closed: await failure(() => again.say("more")),
      };
    });
    assert.deepEqual(outcome, {
      standing: "mute",
      shared: "locked",
      twice: "storage",
      foreign: "storage",
      words: ["back"],
      closed: "halted",
    });
  },
);

test("a halt loses no final block's callback", OPTIONS, async () => {
  const missed = await page.evaluate(async () => {
    const { alone, until, keys, failure, genesisOf } = globalThis.fixtures;
    const missed = [];
    for (let allowed = 0; allowed < 16; allowed++) {
      let left = allowed;
      const sign = (message) => {
        if (left-- <= 0) throw new Error("the key is locked");
        return keys[0].sign(message);
      };
      const chainId = `halt${allowed}`;
      // With one word to a block, the call that commits goes on to sign.
      const genesis = { ...genesisOf(chainId, 1), payloadBytes: 14 };
      const first = await alone(chainId, { genesis, lease: "first", key: { ...keys[0], sign } });
      for (let word = 0; first.running.status; word++) {
        await failure(() => first.say(`word ${word}`));
        if (word % 5 === 4) await new Promise((resolve) => setTimeout(resolve, 10));
      }
      await first.running.stop();
      const second = await alone(chainId, { genesis });
      second.say("last");
      await until(() => second.words().includes("last"));
      const { height } = second.running.status;
      await second.running.stop();
      const told = new Set([...first.seen.blocks, ...second.seen.blocks].map((it) => it.height));
      if (told.size !== height) missed.push(allowed);
    }
    return missed;
  });
  assert.deepEqual(missed, []);
});

test("it keeps the injected clock's time, and signs with a WebCrypto key", OPTIONS, async () => {
  const times = await page.evaluate(async () => {
    const { quorate, validator, genesisOf } = globalThis.fixtures;
    const key = await quorate.keyFromWebCrypto(
      await crypto.subtle.generateKey("Ed25519", false, ["sign"]),
    );
    let [now, timer] = [0, undefined];
    const clock = {
      wallMs: () => now,
      steadyMs: () => now,
      after: (delayMs, fire) => ((timer = { dueMs: now + delayMs, fire }), () => {}),
    };
    const times = [];
    const { running } = await validator(
      { ...genesisOf("clock"), validators: [key.publicKey] },
      {
        key,
        clock,
        lease: "first",
        timing: { heartbeatMs: 3_600_000, viewTimeoutMs: 7_200_000 },
        storage: { load: async () => new Map(), write: async () => {} },
        transport: { send() {}, listen: () => () => {} },
        onFinal: ({ timeMs }) => times.push(timeMs),
      },
    );
    while (now < 3_600_000) {
      now = timer.dueMs;
      timer.fire();
    }
    await globalThis.fixtures.until(() => times.length);
    await running.stop();
    return times;
  });
  assert.deepEqual(times, [3_600_000]);
});
