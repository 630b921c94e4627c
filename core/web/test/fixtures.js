// What the tests use inside a page.

import * as quorate from "quorate";

await quorate.init();

const keys = [1, 2, 3, 4].map((byte) => quorate.keyFromSeed(new Uint8Array(32).fill(byte)));
const validators = keys.map(({ publicKey }) => publicKey);
const onLoopback = (candidate) => candidate.split(" ")[4] === "127.0.0.1";

async function until(probe) {
  const deadline = Date.now() + 120_000;
  while (!probe()) {
    if (Date.now() > deadline) throw new Error(`gave up waiting until ${probe}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** Links, and all that they have reported. */
function end({ index, chainId = "links", genesisHash = "11".repeat(32), clock }) {
  const seen = { errors: [], frames: [], links: [] };
  const onError = ({ code, message }) => seen.errors.push({ code, message });
  const links = new quorate.Links({
    chain: { chainId, genesisHash },
    key: keys[index],
    peers: validators,
    onError,
    clock,
  });
  links.listen({
    onFrame: (peer, frame) =>
      seen.frames.push({ from: validators.indexOf(peer), text: new TextDecoder().decode(frame) }),
    onLink: (_, up) => seen.links.push(up),
  });
  return { links, seen };
}

/** Two joined channels in memory, which remember what they have sent. */
function pipe() {
  const ends = [0, 1].map((index) =>
    Object.assign(new EventTarget(), {
      readyState: "open",
      bufferedAmount: 0,
      sent: [],
      send(message) {
        this.sent.push(message);
        const event = new MessageEvent("message", { data: message.slice().buffer });
        queueMicrotask(() => ends[1 - index].dispatchEvent(event));
      },
      close() {
        for (const each of ends.filter(({ readyState }) => readyState === "open")) {
          each.readyState = "closed";
          queueMicrotask(() => each.dispatchEvent(new Event("close")));
        }
      },
    }),
  );
  return ends;
}

/** Two joined data channels, with their connections. */
async function dataChannels() {
  const [left, right] = [new RTCPeerConnection(), new RTCPeerConnection()];
  const ends = [left, right].map((connection) => ({
    connection,
    channel: connection.createDataChannel("", { negotiated: true, id: 0 }),
  }));
  for (const [from, to] of [
    [left, right],
    [right, left],
  ]) {
    from.onicecandidate = ({ candidate }) =>
      candidate && onLoopback(candidate.candidate) && to.addIceCandidate(candidate);
  }
  await left.setLocalDescription();
  await right.setRemoteDescription(left.localDescription);
  await right.setLocalDescription();
  await left.setRemoteDescription(right.localDescription);
  return ends;
}

/** Signals between the pages of this origin. Only loopback addresses get through. */
function signalling(name, self) {
  const channel = new BroadcastChannel(name);
  return {
    send(to, text) {
      const signal = JSON.parse(text);
      if (signal.candidate && !onLoopback(signal.candidate.candidate)) return;
      signal.sdp &&= signal.sdp.replace(/^a=candidate:.*\r\n/gm, (line) =>
        onLoopback(line) ? line : "",
      );
      channel.postMessage({ from: self, to, text: JSON.stringify(signal) });
    },
    listen(onText) {
      channel.onmessage = ({ data }) => data.to === self && onText(data.from, data.text);
      return () => channel.close();
    },
  };
}

const text = (bytes) => new TextDecoder().decode(bytes);
const bytes = (text) => new TextEncoder().encode(text);

/** A list of distinct words, each a JSON string. A receipt is the word's place. */
const application = {
  isValid: (transaction) => typeof JSON.parse(text(transaction)) === "string",
  isFresh: (state, transaction) => !JSON.parse(text(state)).includes(JSON.parse(text(transaction))),
  execute(state, transaction) {
    const words = [...JSON.parse(text(state)), JSON.parse(text(transaction))];
    if (words.includes("boom")) throw new Error("boom");
    return { state: bytes(JSON.stringify(words)), receipt: bytes(String(words.length)) };
  },
};

/** Starts a validator of the words, and records all that it reports. */
async function validator(genesis, options) {
  const seen = { blocks: [], viewChanges: [], notices: [], errors: [] };
  const running = await quorate.Validator.start({
    genesis,
    application,
    onFinal: ({ height, hash, results }) =>
      seen.blocks.push({
        height,
        hash,
        results: results.map(({ transaction, receipt }) => [
          JSON.parse(text(transaction)),
          text(receipt),
        ]),
      }),
    onViewChange: (change) => seen.viewChanges.push(change),
    onNotice: ({ type }) => seen.notices.push(type),
    onError: ({ code, message }) => seen.errors.push({ code, message }),
    ...options,
  });
  return {
    running,
    seen,
    say: (word) => running.submit(bytes(JSON.stringify(word))),
    words: () => JSON.parse(text(running.state)),
  };
}

const genesisOf = (chainId, size = 4) => ({
  chainId,
  validators: validators.slice(0, size),
  state: bytes("[]"),
});

/** Makes this page one of four validators, with data channels and IndexedDB. */
async function join({ chainId, index, ...options }) {
  const genesis = genesisOf(chainId);
  const chain = quorate.chainOf(genesis);
  const { publicKey, sign } = keys[index];
  // Two of them sign in the background.
  const key =
    index % 2
      ? {
          publicKey,
          sign: (message) => new Promise((resolve) => setTimeout(resolve, 0, sign(message))),
        }
      : keys[index];
  const storage = await quorate.IndexedDbStorage.open({ chain, publicKey, waitMs: Infinity });
  const transport = new quorate.Links({ chain, key, peers: validators, onError() {} });
  quorate.connectWebRtc(transport, signalling(chainId, publicKey));
  globalThis.node = {
    transport,
    ...(await validator(genesis, { key, storage, transport, ...options })),
  };
}

globalThis.fixtures = {
  quorate,
  keys,
  validators,
  until,
  end,
  pipe,
  dataChannels,
  signalling,
  validator,
  genesisOf,
  join,
};
