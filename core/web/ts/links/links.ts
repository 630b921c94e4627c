import { type Bytes, type Hex, hex32 } from "../bytes.js";
import { type Chain, encodeChain } from "../chain.js";
import { type Clock, systemClock } from "../clock.js";
import { type OnError, QuorateError, notify } from "../errors.js";
import type { Signer } from "../keys.js";
import type { Transport, TransportListener } from "../transport.js";
import type { Channel } from "./channel.js";
import { type Session, shakeHands } from "./handshake.js";
import { Link, MAX_FRAME_BYTES } from "./link.js";

/** A channel has this long to open and prove its key. */
const HANDSHAKE_MS = 15_000;
/** The most channels that have yet to. One more closes the oldest. */
const MAX_HANDSHAKES = 128;

/** Who a page is, and whom it talks to. */
export interface LinksOptions {
  /** Peers of any other chain are refused. */
  chain: Chain;
  /** This page's key. */
  key: Signer;
  /** The keys that may connect. This page's own may be among them. */
  peers: readonly Hex[];
  /** Takes refused handshakes, and bytes that don't decode. Either closes that channel. */
  onError: OnError;
  /** By default, the browser's. */
  clock?: Clock;
}

/** What is known of one channel beforehand. */
export interface ChannelOptions {
  /** The only key to accept; by default, any of `peers`. */
  peer?: Hex;
  /** Gives, once it is open, bytes that its two ends share with no other channel. */
  binding?: () => Bytes;
  /** Closes it. */
  signal?: AbortSignal;
}

/** A transport over channels whose other ends have proved their keys: the newest for each peer. */
export class Links implements Transport {
  /** This page's key. */
  readonly publicKey: Hex;
  /** The other keys that may connect. */
  readonly peers: ReadonlySet<Hex>;
  /** The timers of handshakes, and of dialling again. */
  readonly clock: Clock;
  readonly #options: LinksOptions;
  readonly #shaking = new Set<Link>();
  readonly #up = new Map<Hex, { link: Link; session: Session }>();
  readonly #listeners = new Set<TransportListener>();
  readonly #closing = new AbortController();

  constructor(options: LinksOptions) {
    if (!("subtle" in crypto)) {
      throw new QuorateError(
        "invalid",
        "links need WebCrypto: serve the page by HTTPS, or from localhost",
      );
    }
    encodeChain(options.chain);
    for (const peer of options.peers) hex32(peer, "each of peers");
    this.#options = options;
    this.publicKey = options.key.publicKey;
    this.peers = new Set(options.peers.filter((peer) => peer !== this.publicKey));
    this.clock = options.clock ?? systemClock;
  }

  /** The peers that have a link. */
  get connected(): Hex[] {
    return [...this.#up.keys()];
  }

  /** Is aborted by `close`. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  /**
   * Takes over a channel that has delivered no message yet. Resolves when that has closed, with the
   * key that it had proved, if any. Never rejects.
   */
  async add(channel: Channel, options: ChannelOptions = {}): Promise<Hex | undefined> {
    const link = new Link(channel);
    if (this.signal.aborted || options.signal?.aborted) link.close();
    options.signal?.addEventListener("abort", () => link.close());
    let proved: Hex | undefined;
    const reading = this.#authenticate(link, options).then(async (session) => {
      proved = session.peer;
      await this.#read(link, session);
    });
    const report = ({ code, message }: QuorateError): void =>
      this.report(new QuorateError(code, message, { peer: proved ?? options.peer }));
    reading.catch((cause: unknown) => {
      const broken = new QuorateError("unauthenticated", "the handshake failed", { cause });
      const fault = cause instanceof QuorateError ? cause : broken;
      // The other end may have found the same fault first, and hung up.
      if (link.over && fault.code !== "link") report(fault);
      link.close(fault);
    });

    const fault = await link.ended;
    if (fault) report(fault);
    if (proved !== undefined && this.#up.get(proved)?.link === link) {
      this.#up.delete(proved);
      this.#tell(proved, false);
    }
    return proved;
  }

  send(peer: Hex, frame: Bytes): void {
    if (frame.length > MAX_FRAME_BYTES) {
      throw new QuorateError("invalid", `a frame has at most ${MAX_FRAME_BYTES} bytes`, { peer });
    }
    const route = this.#up.get(peer);
    route?.link.send(route.session, frame);
  }

  listen(listener: TransportListener): () => void {
    this.#listeners.add(listener);
    for (const peer of this.connected) listener.onLink(peer, true);
    return () => this.#listeners.delete(listener);
  }

  /** Passes an adapter's error to `onError`. */
  report(error: QuorateError): void {
    notify(this.#options.onError, error);
  }

  /** Closes every channel, and ends the adapters' dialling. */
  close(): void {
    for (const link of this.#shaking) link.close();
    for (const { link } of this.#up.values()) link.close();
    this.#closing.abort();
  }

  async #authenticate(link: Link, { peer, binding }: ChannelOptions): Promise<Session> {
    const [oldest] = this.#shaking;
    if (oldest && this.#shaking.size >= MAX_HANDSHAKES) {
      this.#shaking.delete(oldest);
      oldest.close(
        new QuorateError("link", `over ${MAX_HANDSHAKES} channels have yet to prove a key`),
      );
    }
    this.#shaking.add(link);
    const cancel = this.clock.after(HANDSHAKE_MS, () =>
      link.close(new QuorateError("link", `no key was proved within ${HANDSHAKE_MS} ms`)),
    );
    try {
      await link.opened();
      return await shakeHands(this.#options.chain, this.#options.key, {
        binding: binding?.() ?? new Uint8Array(),
        send: (message) => link.sendPlain(message),
        receive: () => link.receive(),
        expects: (claimed) => this.peers.has(claimed) && (peer ?? claimed) === claimed,
      });
    } finally {
      cancel();
      this.#shaking.delete(link);
    }
  }

  async #read(link: Link, session: Session): Promise<void> {
    if (link.over || this.signal.aborted) {
      link.close();
      return;
    }
    const { peer, inward } = session;
    // A peer that has been reloaded is back before its old channel is known to be dead.
    this.#up.get(peer)?.link.close();
    this.#up.set(peer, { link, session });
    this.#tell(peer, true);
    for (;;) {
      const frame = await inward.open(await link.receive());
      for (const listener of this.#listeners) notify(() => listener.onFrame(peer, frame));
    }
  }

  #tell(peer: Hex, up: boolean): void {
    for (const listener of this.#listeners) notify(() => listener.onLink(peer, up));
  }
}
