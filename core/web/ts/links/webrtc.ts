import { type Bytes, type Hex, toHex, utf8 } from "../bytes.js";
import { QuorateError } from "../errors.js";
import type { Links } from "./links.js";

const VERSION = 1;
/** How often a page without a link to a peer calls it. */
const CALL_EVERY_MS = 1_000;
/** A longer signal is refused. */
const MAX_SIGNAL_CHARACTERS = 16_384;
/** Further addresses of one connection are ignored. */
const MAX_CANDIDATES = 64;

/** Carries a few short texts between pages, in order, so that they find each other. It need not be trusted. */
export interface Signalling {
  /** Sends `text` to `peer`'s page, if that is there. */
  send(peer: Hex, text: string): void;
  /** Passes on each text for this page, with who it claims to be from. Returns a function that ends that. */
  listen(onText: (peer: Hex, text: string) => void): () => void;
}

/**
 * A page without a link calls. Only the one with the lower key offers, once for each `id` that the
 * other calls with; its own calls ask the other to call, which may not know that the link is dead.
 */
type Signal = { id: string } & (
  | { type: "call" }
  | { type: "offer" | "answer"; sdp: string }
  | { type: "candidate"; candidate: RTCIceCandidateInit }
);

/** One try at a connection, which has yet to prove its key. */
interface Attempt {
  readonly id: string;
  readonly connection: RTCPeerConnection;
  readonly ending: AbortController;
  candidates: number;
}

/**
 * Keeps a data channel to each of `links.peers`, until `links` closes. `configuration` names any
 * STUN and TURN servers; there are none by default.
 */
export function connectWebRtc(
  links: Links,
  signalling: Signalling,
  configuration: RTCConfiguration = {},
): void {
  if (links.signal.aborted) return;
  const dialers = new Map(
    [...links.peers].map((peer) => [peer, new Dialer(links, peer, signalling, configuration)]),
  );
  const stopSignals = signalling.listen((peer, text) => dialers.get(peer)?.hear(text));
  const stopLinks = links.listen({
    onFrame() {},
    onLink: (peer, up) => up && dialers.get(peer)?.settle(),
  });
  let cancel: () => void;
  const callAll = (): void => {
    cancel = links.clock.after(CALL_EVERY_MS, callAll);
    const connected = new Set(links.connected);
    for (const [peer, dialer] of dialers) if (!connected.has(peer)) dialer.call();
  };
  links.signal.addEventListener("abort", () => {
    cancel();
    stopSignals();
    stopLinks();
  });
  callAll();
}

/** Makes connections to one peer, one at a time. */
class Dialer {
  readonly #links: Links;
  readonly #peer: Hex;
  readonly #signalling: Signalling;
  readonly #configuration: RTCConfiguration;
  readonly #offers: boolean;
  #callId = randomId();
  /** The last attempt's id, for as long as its channel lasts. */
  #liveId: string | undefined;
  #attempt: Attempt | undefined;

  constructor(links: Links, peer: Hex, signalling: Signalling, configuration: RTCConfiguration) {
    this.#links = links;
    this.#peer = peer;
    this.#signalling = signalling;
    this.#configuration = configuration;
    this.#offers = links.publicKey < peer;
  }

  call(): void {
    if (!this.#attempt) this.#say({ type: "call", id: this.#callId });
  }

  /** The peer has proved its key, so no signal may end that connection. */
  settle(): void {
    this.#attempt = undefined;
  }

  hear(text: string): void {
    this.#follow(text).catch((cause: unknown) => {
      this.#links.report(
        new QuorateError("undecodable", "a signal was refused", { peer: this.#peer, cause }),
      );
    });
  }

  async #follow(text: string): Promise<void> {
    const signal = parseSignal(text);
    const attempt = this.#attempt?.id === signal.id ? this.#attempt : undefined;
    if (signal.type === "call" && !this.#offers) {
      this.#abandon();
      this.call();
    } else if (signal.type === "call" && signal.id !== this.#liveId) {
      await this.#describe(this.#begin(signal.id), "offer");
    } else if (signal.type === "offer" && !this.#offers && signal.id === this.#callId) {
      this.#callId = randomId();
      const begun = this.#begin(signal.id);
      await begun.connection.setRemoteDescription(signal);
      await this.#describe(begun, "answer");
    } else if (signal.type === "answer") {
      await attempt?.connection.setRemoteDescription(signal);
    } else if (signal.type === "candidate" && attempt && attempt.candidates++ < MAX_CANDIDATES) {
      await attempt.connection.addIceCandidate(signal.candidate);
    }
  }

  #begin(id: string): Attempt {
    this.#abandon();
    const connection = new RTCPeerConnection(this.#configuration);
    const attempt = { id, connection, ending: new AbortController(), candidates: 0 };
    this.#attempt = attempt;
    this.#liveId = id;
    connection.addEventListener("icecandidate", ({ candidate }) => {
      if (candidate) this.#say({ type: "candidate", id, candidate: candidate.toJSON() });
    });
    connection.addEventListener("connectionstatechange", () => {
      if (connection.connectionState === "failed") attempt.ending.abort();
    });
    // Otherwise peers notice that the page has gone only when ICE times out.
    const leave = (): void => {
      attempt.ending.abort();
      connection.close();
    };
    addEventListener("pagehide", leave);
    const channel = connection.createDataChannel("quorate", { negotiated: true, id: 0 });
    const options = {
      peer: this.#peer,
      binding: () => dtlsBinding(connection),
      signal: attempt.ending.signal,
    };
    void this.#links.add(channel, options).then(() => {
      removeEventListener("pagehide", leave);
      connection.close();
      if (this.#attempt === attempt) this.#attempt = undefined;
      if (this.#liveId === id) this.#liveId = undefined;
    });
    return attempt;
  }

  #abandon(): void {
    this.#attempt?.ending.abort();
    this.#attempt = undefined;
  }

  async #describe({ id, connection }: Attempt, type: "offer" | "answer"): Promise<void> {
    await connection.setLocalDescription();
    this.#say({ type, id, sdp: connection.localDescription?.sdp ?? "" });
  }

  #say(signal: Signal): void {
    try {
      this.#signalling.send(this.#peer, JSON.stringify({ version: VERSION, ...signal }));
    } catch (cause) {
      this.#links.report(
        new QuorateError("link", "can't send a signal", { peer: this.#peer, cause }),
      );
    }
  }
}

/** The `binding` for a data channel of `connection`: the fingerprints of both ends' certificates. */
export function dtlsBinding({ localDescription, remoteDescription }: RTCPeerConnection): Bytes {
  const ends = [localDescription, remoteDescription].map((description) => {
    const lines = description?.sdp.toLowerCase().match(/^a=fingerprint:.*$/gm);
    if (!lines) throw new QuorateError("unauthenticated", "the connection names no certificate");
    return [...new Set(lines)].sort().join("\n");
  });
  return utf8(ends.sort().join("\n\n"));
}

/** The browser checks the fields that are passed on to it. */
function parseSignal(text: string): Signal {
  if (text.length > MAX_SIGNAL_CHARACTERS) throw new Error("it is too long");
  const signal = JSON.parse(text) as Record<string, unknown> | null;
  const known = ["call", "offer", "answer", "candidate"].some((type) => type === signal?.type);
  if (signal?.version !== VERSION || typeof signal.id !== "string" || !known) {
    throw new Error(`it is not a signal of version ${VERSION}`);
  }
  return signal as Signal;
}

function randomId(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(16)));
}
