import type { Bytes } from "../bytes.js";
import { QuorateError } from "../errors.js";
import { type Channel, stateOf } from "./channel.js";
import { SEAL_BYTES, type Session } from "./handshake.js";

/** The longest frame. Sealed, it fits the messages of every browser's data channels. */
export const MAX_FRAME_BYTES = 256 * 1024 - SEAL_BYTES;
/** A link drops new frames while this much waits to be sent. */
const MAX_UNSENT_BYTES = 4 << 20;
/** A link closes when this much waits to be read, since browsers can't slow a sender. */
const MAX_UNREAD_BYTES = 16 << 20;
/** What a message counts for besides its bytes, so that empty ones are bounded too. */
const MESSAGE_COST = 256;

/** One channel, from its opening to its end. Its event handlers never throw. */
export class Link {
  /** Gives the fault that ended it, if one did. */
  readonly ended: Promise<QuorateError | undefined>;
  readonly #channel: Channel;
  readonly #unread: Bytes[] = [];
  #unreadBytes = 0;
  #unsentBytes = 0;
  #sent: Promise<void> = Promise.resolve();
  #over = false;
  #announceEnd!: (fault: QuorateError | undefined) => void;
  #wake: (() => void) | undefined;

  constructor(channel: Channel) {
    this.#channel = channel;
    this.ended = new Promise((resolve) => (this.#announceEnd = resolve));
    channel.binaryType = "arraybuffer";
    channel.addEventListener("open", () => this.#wake?.());
    channel.addEventListener("message", ({ data }) => this.#arrive(data));
    channel.addEventListener("close", () => this.close());
    channel.addEventListener("error", () => this.close());
    if (stateOf(channel) === "closed") this.close();
  }

  get over(): boolean {
    return this.#over;
  }

  close(fault?: QuorateError): void {
    if (this.#over) return;
    this.#over = true;
    this.#announceEnd(fault);
    this.#wake?.();
    this.#channel.close();
  }

  async opened(): Promise<void> {
    while (stateOf(this.#channel) !== "open") await this.#change();
  }

  /** The next message. One call at a time. */
  async receive(): Promise<Bytes> {
    for (;;) {
      const message = this.#unread.shift();
      if (message) {
        this.#unreadBytes -= message.length + MESSAGE_COST;
        return message;
      }
      await this.#change();
    }
  }

  sendPlain(message: Bytes): void {
    if (!this.#over && stateOf(this.#channel) === "open") this.#channel.send(message);
  }

  /** Seals `frame`, and sends it after those before it. */
  send({ outward, peer }: Session, frame: Bytes): void {
    const cost = frame.length + MESSAGE_COST;
    if (this.#unsentBytes + this.#channel.bufferedAmount + cost > MAX_UNSENT_BYTES) return;
    this.#unsentBytes += cost;
    this.#sent = Promise.all([outward.close(frame), this.#sent])
      .then(([sealed]) => {
        this.#unsentBytes -= cost;
        this.sendPlain(sealed);
      })
      .catch((cause: unknown) =>
        this.close(new QuorateError("link", "can't send", { peer, cause })),
      );
  }

  async #change(): Promise<void> {
    if (this.#over) throw new QuorateError("link", "the channel has closed");
    await new Promise<void>((resolve) => (this.#wake = resolve));
  }

  #arrive(data: unknown): void {
    if (this.#over) return;
    if (!(data instanceof ArrayBuffer) || data.byteLength > MAX_FRAME_BYTES + SEAL_BYTES) {
      this.close(new QuorateError("undecodable", "a message is text, or longer than 256 KiB"));
      return;
    }
    this.#unreadBytes += data.byteLength + MESSAGE_COST;
    if (this.#unreadBytes > MAX_UNREAD_BYTES) {
      this.close(new QuorateError("link", "the peer sends faster than this page reads"));
      return;
    }
    this.#unread.push(new Uint8Array(data));
    this.#wake?.();
  }
}
