// What the tests use inside a page.

import * as quorate from "quorate";

await quorate.init();

const keys = [1, 2, 3, 4].map((byte) => quorate.keyFromSeed(new Uint8Array(32).fill(byte)));
const validators = keys.map(({ publicKey }) => publicKey);
const onLoopback = (candidate) => candidate.split(" ")[4] === "127.0.0.1";

async function until(probe) {
  while (!probe()) await new Promise((resolve) => setTimeout(resolve, 10));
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

globalThis.fixtures = { quorate, keys, validators, until, end, pipe, dataChannels, signalling };
