import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";
import { openBrowser, until } from "./harness.js";

let browser, page;
let rooms = 0;
before(async () => {
  browser = await openBrowser();
  page = await browser.newPage();
});
after(() => browser.close());
beforeEach(() => (browser.hooks.tamper = (message) => [message]));
afterEach(async () => {
  await page.evaluate(() => globalThis.ends.forEach(({ links }) => links.close()));
  assert.deepEqual(browser.uncaught, []);
});

/** Makes two ends in the page, with keys 0 and 1 unless `changes` say otherwise. */
const makeEnds = (changes = {}) =>
  page.evaluate((changes) => {
    globalThis.ends = [
      globalThis.fixtures.end({ index: 0 }),
      globalThis.fixtures.end({ index: 1, ...changes }),
    ];
  }, changes);

const dial = () =>
  page.evaluate((url) => {
    const { quorate, keys } = globalThis.fixtures;
    globalThis.ends.forEach(({ links }, index) =>
      quorate.connectWebSocket(links, url, keys[1 - index].publicKey),
    );
  }, `${browser.relayUrl}/${rooms++}`);

const linked = () =>
  until("both ends are linked", () =>
    page.evaluate(() => globalThis.ends.every(({ links }) => links.connected.length)),
  );
const seen = (index) => page.evaluate((index) => globalThis.ends[index].seen, index);
const refusal = (index, pattern) =>
  until(`end ${index} reports ${pattern}`, async () =>
    (await seen(index)).errors.find(({ message }) => pattern.test(message)),
  );
const send = (text) =>
  page.evaluate((text) => {
    globalThis.ends[1].links.send(
      globalThis.fixtures.keys[0].publicKey,
      new TextEncoder().encode(text),
    );
  }, text);

test("frames cross a WebSocket relay in order, from a proved key, and the relay can't read them", async () => {
  const passed = [];
  browser.hooks.tamper = (message) => (passed.push(message), [message]);
  await makeEnds();
  await dial();
  await linked();
  const texts = ["secret".repeat(40_000), "", "secret"];
  for (const text of texts) await send(text);
  await until("all have arrived", async () => (await seen(0)).frames.length === 3);
  assert.deepEqual(
    (await seen(0)).frames,
    texts.map((text) => ({ from: 1, text })),
  );
  assert.equal(passed.length, 4 + 3);
  assert.ok(!Buffer.concat(passed).includes("secret"));
});

for (const [name, changes, pattern] of [
  ["another genesis", { genesisHash: "ee".repeat(32) }, /another chain/],
  ["another chain id", { chainId: "other" }, /another chain/],
  ["a listed key that was not the one dialled", { index: 2 }, /not expected/],
]) {
  test(`a peer with ${name} is refused`, async () => {
    await makeEnds(changes);
    await dial();
    assert.equal((await refusal(0, pattern)).code, "unauthenticated");
    assert.deepEqual((await seen(0)).links, []);
  });
}

test("a recorded handshake is refused", async () => {
  await makeEnds();
  await page.evaluate(async () => {
    const { pipe, until } = globalThis.fixtures;
    const [first, second] = globalThis.ends;
    const [left, right] = pipe();
    first.links.add(left);
    second.links.add(right);
    await until(() => first.links.connected.length);
    left.close();
    const [fresh, replayer] = pipe();
    const ended = first.links.add(fresh);
    right.sent.forEach((message) => replayer.send(message));
    await Promise.race([ended, until(() => first.seen.links.length > 2)]);
  });
  await refusal(0, /did not prove/);
  assert.deepEqual((await seen(0)).links, [true, false]);
});

test("a relay that puts in its own share of the secret is refused", async () => {
  browser.hooks.tamper = (message) => [
    message.length === 97 ? Buffer.from(message).fill(9, 65) : message,
  ];
  await makeEnds();
  await dial();
  await until("an end refuses", async () =>
    [...(await seen(0)).errors, ...(await seen(1)).errors].some(({ message }) =>
      /did not prove/.test(message),
    ),
  );
  assert.deepEqual([(await seen(0)).links, (await seen(1)).links], [[], []]);
});

test("a handshake that is passed from one data channel to another is refused", async () => {
  await makeEnds();
  const proved = await page.evaluate(async () => {
    const { quorate, dataChannels } = globalThis.fixtures;
    const pairs = [await dataChannels(), await dataChannels()];
    await globalThis.fixtures.until(() =>
      pairs.flat().every(({ channel }) => channel.readyState === "open"),
    );
    pairs.forEach(([, middle], index) => {
      middle.channel.onmessage = ({ data }) => pairs[1 - index][1].channel.send(data);
    });
    // A link that wrongly came up would otherwise never end.
    for (const { links } of globalThis.ends) links.listen({ onLink: () => links.close() });
    const outcomes = await Promise.all(
      pairs.map(([{ connection, channel }], index) =>
        globalThis.ends[index].links.add(channel, {
          binding: () => quorate.dtlsBinding(connection),
        }),
      ),
    );
    pairs.flat().forEach(({ connection }) => connection.close());
    return outcomes;
  });
  assert.deepEqual(proved, [undefined, undefined]);
  await refusal(0, /did not prove .* on this channel/);
});

for (const [name, tamper, code, delivered] of [
  ["altered", (message) => [Buffer.from(message).fill(0, 0, 8)], "unauthenticated", []],
  ["repeated", (message) => [message, message], "unauthenticated", ["first"]],
  ["text", () => ["text"], "undecodable", []],
  ["oversized", () => [Buffer.alloc(256 * 1024 + 1)], "undecodable", []],
]) {
  test(`a frame that is ${name} goes to onError, and the link is made again`, async () => {
    await makeEnds();
    await dial();
    await linked();
    browser.hooks.tamper = (message) => {
      browser.hooks.tamper = (later) => [later];
      return tamper(message);
    };
    await send("first");
    assert.equal((await refusal(0, /forged|text/)).code, code);
    await until("the link is back", async () => (await seen(0)).links.length === 3);
    await linked();
    await send("second");
    await until("it carries frames", async () => (await seen(0)).frames.length > delivered.length);
    assert.deepEqual(
      (await seen(0)).frames.map(({ text }) => text),
      [...delivered, "second"],
    );
  });
}

test("bytes that are no hello, and texts that are no signal, go to onError", async () => {
  await makeEnds();
  await page.evaluate(async () => {
    const { quorate, pipe, keys } = globalThis.fixtures;
    const { links } = globalThis.ends[0];
    for (const length of [0, 1, 97, 98]) {
      const [near, far] = pipe();
      far.send(new Uint8Array(length));
      await links.add(near);
    }
    let hear;
    quorate.connectWebRtc(links, { send() {}, listen: (onText) => ((hear = onText), () => {}) });
    for (const text of ["", "null", "{}", '{"version":1,"id":"","type":"x"}', null])
      hear(keys[1].publicKey, text);
  });
  assert.deepEqual(
    (await seen(0)).errors.map(({ code }) => code),
    Array(9).fill("undecodable"),
  );
});

test("silent channels are closed, at once when there are too many", async () => {
  await makeEnds();
  const open = await page.evaluate(async () => {
    const timers = [];
    const clock = { after: (_, callback) => (timers.push(callback), () => {}) };
    const { links } = globalThis.fixtures.end({ index: 0, clock });
    const channels = Array.from({ length: 130 }, () => globalThis.fixtures.pipe()[0]);
    const ended = channels.map((channel) => links.add(channel));
    const count = () => channels.filter(({ readyState }) => readyState === "open").length;
    const before = count();
    timers.forEach((fire) => fire());
    await Promise.all(ended);
    return [before, count()];
  });
  assert.deepEqual(open, [128, 0]);
});
