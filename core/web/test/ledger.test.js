import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { openBrowser } from "./harness.js";
import { quorate, startNode } from "./network.js";

let browser, node, page;
before(async () => {
  browser = await openBrowser();
  node = await startNode(browser.origin);
  page = await walletPage(node);
});
after(() => Promise.all([browser?.close(), node?.stop()]));

async function walletPage({ url, checkpoint, seed }) {
  const page = await browser.newPage();
  await page.evaluate(
    ({ url, checkpoint, seed }) => {
      const { quorate } = globalThis.fixtures;
      const client = new quorate.NodeClient({ url, checkpoint });
      const key = quorate.keyFromSeed(quorate.fromHex(seed));
      const send = async (instructions, { signer = key, ...draft } = {}) => {
        const signed = await quorate.signTransaction(signer, {
          chainId: "web",
          instructions,
          ...draft,
        });
        return { id: signed.id, ...(await client.submit(signed)) };
      };
      const failure = async (action) => {
        try {
          await action();
        } catch ({ code, problem, message }) {
          return { code, problem, message };
        }
      };
      globalThis.wallet = { quorate, url, checkpoint, client, key, send, failure };
    },
    { url, checkpoint, seed },
  );
  return page;
}

test("a page signs a transaction, sends it to a node, and verifies its result and the state", async () => {
  const { sent, written, absent, owner } = await page.evaluate(async () => {
    const { client, key, send } = globalThis.wallet;
    const sent = await send([{ type: "put", key: "a/../é ?#%", value: "green", ifVersion: 0 }]);
    const fresh = { minHeight: sent.block.height };
    const { entry } = await client.entry("a/../é ?#%", fresh);
    const written = { ...entry, value: new TextDecoder().decode(entry.value) };
    return { sent, written, absent: await client.entry("other", fresh), owner: key.publicKey };
  });
  const reported = await (await fetch(`${node.url}/v1/transactions/${sent.id}`)).json();
  const block = await (await fetch(`${node.url}/v1/blocks/${reported.height}`)).json();
  assert.equal(sent.succeeded, true);
  assert.equal(Buffer.from(sent.receipt).toString("hex"), reported.receipt.hex);
  const { height, hash, parent, time_ms: timeMs, state_root: stateRoot } = block;
  assert.deepEqual(sent.block, { height, hash, parent, timeMs, stateRoot });
  assert.deepEqual(written, { owner, version: 1n, value: "green" });
  assert.equal(absent.entry, undefined);
});

test("every instruction runs, by a WebCrypto key too, and a failure is proved as one", async () => {
  const outcome = await page.evaluate(async () => {
    const { quorate, client, key, send } = globalThis.wallet;
    const signer = await quorate.keyFromWebCrypto(
      await crypto.subtle.generateKey("Ed25519", false, ["sign"]),
    );
    const before = await client.balance(signer.publicKey);
    await send([{ type: "transfer", to: signer.publicKey, amount: 100n }], { lane: 0 });
    const steps = [
      { type: "put", key: "gone", value: new Uint8Array(65536) },
      { type: "delete", key: "gone", ifVersion: 1 },
      { type: "settle", dataspace: 0, to: key.publicKey, amount: 30 },
    ];
    const results = [
      await send(steps, { signer }),
      await send([{ type: "transfer", to: key.publicKey, amount: 71 }], { signer }),
    ];
    return {
      succeeded: results.map(({ succeeded }) => succeeded),
      balances: [before.balance, (await client.balance(signer.publicKey)).balance],
      gone: (await client.entry("gone")).entry,
    };
  });
  assert.deepEqual(outcome, {
    succeeded: [true, false],
    balances: [undefined, 70n],
    gone: undefined,
  });
});

test("a proof with any byte altered, or of something else, or too old, is refused", async () => {
  const { accepted, tried, codes } = await page.evaluate(async () => {
    const { quorate, url, checkpoint, client, send, failure } = globalThis.wallet;
    const get = async (path) => (await fetch(`${url}/v1/light/${path}`)).bytes();
    const { id, block } = await send([{ type: "put", key: "k", value: "old" }]);
    const [proof, old] = [await get(`transactions/${id}`), await get("kv/k")];
    const newer = await send([{ type: "put", key: "k", value: "new" }]);
    const accepted = [];
    for (const index of proof.keys()) {
      const refused = await failure(() =>
        client.light.transaction(id, proof.with(index, proof[index] ^ 1)),
      );
      if (refused?.code !== "unverified") accepted.push(index);
    }
    const liar = (reply) =>
      new quorate.NodeClient({ url, checkpoint, fetch: async () => new Response(reply) });
    const lies = [
      () => liar(proof).transaction(newer.id),
      () => liar(old).entry("k", { minHeight: newer.block.height }),
      async () => liar(await get(`blocks/${block.height}`)).block(newer.block.height),
      () => liar("<html>").block(),
      () => liar(new Uint8Array(5 << 20)).block(),
    ];
    const codes = await Promise.all(lies.map(async (lie) => (await failure(lie))?.code));
    return { accepted, tried: proof.length, codes };
  });
  assert.ok(tried > 300);
  assert.deepEqual(accepted, []);
  assert.deepEqual(codes, ["unverified", "unverified", "unverified", "unverified", "node"]);
});

test("bad input is refused before it is signed, and a node's refusal keeps its code", async () => {
  const { invalid, foreign } = await page.evaluate(async () => {
    const { quorate, key, send, failure } = globalThis.wallet;
    const pay = (amount) => [{ type: "transfer", to: key.publicKey, amount }];
    const mistakes = [
      ...[-1, 0.5, 2 ** 53, 2n ** 64n, "1"].map((amount) => () => send(pay(amount))),
      ...["", "..", "\ud800", "é".repeat(129)].map((key) => () => send([{ type: "delete", key }])),
      () => send([]),
      () => send(pay(1), { signer: { ...key, publicKey: globalThis.fixtures.validators[0] } }),
      () => quorate.keyFromSeed(new Uint8Array(32)),
      () => new quorate.LightClient("01"),
    ];
    return {
      invalid: await Promise.all(mistakes.map(async (mistake) => (await failure(mistake))?.code)),
      foreign: await failure(() => send(pay(1), { chainId: "other" })),
    };
  });
  assert.deepEqual(invalid, Array(13).fill("invalid"));
  assert.equal(foreign.problem, "foreign_chain");
});

test("the client follows a change of epoch, and still proves what came before", async () => {
  const put = () =>
    page.evaluate(() => globalThis.wallet.send([{ type: "put", key: "e", value: "" }]));
  const earlier = await put();
  const [file, key] = [join(node.home, "change.json"), ["--key", join(node.home, "node.key")]];
  await quorate(
    "validators",
    "propose",
    "--limit",
    "max_block_transactions=999",
    "--out",
    file,
    "--node",
    node.url,
  );
  await quorate("validators", "approve", file, ...key);
  await quorate("validators", "submit", file, ...key, "--node", node.url);
  const later = await put();
  const outcome = await page.evaluate(
    async ([earlier, later]) => {
      const { quorate, url, client } = globalThis.wallet;
      const returning = new quorate.NodeClient({ url, checkpoint: client.light.checkpoint });
      const proved = [await client.transaction(earlier), await returning.transaction(later)];
      return { epoch: client.light.epoch, blocks: proved.map(({ block }) => block) };
    },
    [earlier.id, later.id],
  );
  assert.deepEqual(outcome, { epoch: 1, blocks: [earlier.block, later.block] });
});

test("what a past epoch's validators sign beyond its end is refused", async (context) => {
  const fork = await node.fork();
  context.after(fork.stop);
  const codes = await page.evaluate(async (forkUrl) => {
    const { quorate, url, checkpoint, key, failure } = globalThis.wallet;
    let target = url;
    const client = new quorate.NodeClient({
      url,
      checkpoint,
      fetch: ({ pathname, search }, init) => fetch(target + pathname + search, init),
    });
    await client.block();
    const { startHeight } = client.light;
    await client.block(startHeight);
    target = forkUrl;
    const codes = [];
    const forger = new quorate.NodeClient({ url: forkUrl, checkpoint });
    for (let height = 0; height <= startHeight;) {
      const instructions = [{ type: "put", key: "e", value: "forged" }];
      const signed = await quorate.signTransaction(key, { chainId: "web", instructions });
      ({ height } = (await forger.submit(signed)).block);
      if (height < startHeight) continue;
      const reads = [
        () => client.entry("e", { minHeight: height }),
        () => client.balance(key.publicKey),
        () => client.transaction(signed.id),
        () => client.block(height),
      ];
      for (const read of reads) codes.push((await failure(read))?.code);
    }
    return codes;
  }, fork.url);
  assert.deepEqual(new Set(codes), new Set(["unverified"]));
});

test("under stake, it checks BLS certificates and the fee; another chain's checkpoint fails", async (context) => {
  const staked = await startNode(browser.origin, "--mode", "npos");
  context.after(staked.stop);
  const wallet = await walletPage(staked);
  const { sent, refused } = await wallet.evaluate(async (checkpoint) => {
    const { quorate, url, send, failure } = globalThis.wallet;
    const sent = await send([{ type: "put", key: "k", value: "v" }], { fee: 1 });
    return {
      sent,
      refused: await failure(() =>
        new quorate.NodeClient({ url, checkpoint }).transaction(sent.id),
      ),
    };
  }, node.checkpoint);
  assert.ok(sent.succeeded && sent.fee > 0n);
  assert.equal(refused.code, "unverified");
});

test("the guide's example runs", async () => {
  const run = async ({ url, checkpoint, seed }) =>
    (await import("/guide1.js")).setColour(url, checkpoint, seed);
  const { url, checkpoint, seed } = node;
  assert.equal(await page.evaluate(run, { url, checkpoint, seed }), "green");
});
