import { type Bytes, type Hex, Reader, concat, hex32, uint } from "../bytes.js";
import { type Clock, systemClock } from "../clock.js";
import { type ErrorCode, QuorateError, notify } from "../errors.js";
import { Machine } from "../machine.js";
import type { Storage } from "../storage.js";
import { encodeGenesis } from "./genesis.js";
import { type ValidatorOptions, encodeTiming } from "./options.js";
import { Records } from "./records.js";
import { hostOf } from "./requests.js";
import { Signatures } from "./signatures.js";

const DEFAULT_KEEP_BLOCKS = 256;
const STANDINGS = ["voting", "starting", "mute", "diverged", "observer"] as const;

/** Where a validator stands. */
export interface Status {
  readonly view: number;
  /** The height of its last final block. */
  readonly height: number;
  /** The leader of its view. */
  readonly leader: Hex;
  /** It is `starting` until a quorum has answered it, and `mute` without a lease. */
  readonly standing: (typeof STANDINGS)[number];
}

const inUse = new WeakSet<Storage>();

/** The validator that devices run, with a page's parts. */
export class Validator {
  readonly #options: ValidatorOptions;
  readonly #clock: Clock;
  readonly #records: Records;
  readonly #machine: Machine;
  /** The other validators, and whoever else is linked. */
  readonly #peers: Set<Hex>;
  readonly #effects: (() => void)[] = [];
  #delivering = false;
  #status: Status | undefined;
  #timer: { dueMs: number; cancel: () => void } | undefined;
  #stopListening: (() => void) | undefined;
  /** Is set when it ceases, and settles when its storage is closed. */
  #ended: Promise<void> | undefined;

  /** Starts from what `options.storage` holds. */
  static async start(options: ValidatorOptions): Promise<Validator> {
    const { storage, keepBlocks = DEFAULT_KEEP_BLOCKS } = options;
    if (inUse.has(storage)) throw new QuorateError("locked", "another validator uses this storage");
    inUse.add(storage);
    let validator;
    try {
      uint(4, keepBlocks, "keepBlocks");
      validator = new Validator(options, new Records(storage, await storage.load(), keepBlocks));
      await validator.#begin();
      return validator;
    } catch (cause) {
      if (validator) await validator.#end().catch(() => undefined);
      else release(storage);
      throw cause instanceof QuorateError
        ? cause
        : new QuorateError("storage", "can't start", { cause });
    }
  }

  private constructor(options: ValidatorOptions, records: Records) {
    const { genesis, key, timing } = options;
    this.#options = options;
    this.#clock = options.clock ?? systemClock;
    this.#records = records;
    this.#peers = new Set(genesis.validators.filter((peer) => peer !== key.publicKey));
    this.#machine = new Machine(
      hostOf({
        options,
        clock: this.#clock,
        records,
        signatures: new Signatures(
          key,
          () => this.#run("validator_poll"),
          (cause) => this.#halt(cause),
        ),
        send: (peer, frame) => this.#send(peer, frame),
        later: (effect) => this.#effects.push(effect),
      }),
    );
    const self = hex32(key.publicKey, "the key's publicKey");
    this.#machine.call(
      "validator_open",
      concat([self, encodeTiming(timing), encodeGenesis(genesis)]),
    );
  }

  /** `undefined` once it has stopped. */
  get status(): Status | undefined {
    return this.#ended ? undefined : this.#status;
  }

  /** The application's state after the last final block. */
  get state(): Bytes {
    return this.#machine.call("validator_state");
  }

  /**
   * Makes `transaction` pending here and at the peers; giving it again is harmless. It throws with
   * the code `invalid`, `stale`, `busy` or `halted`.
   */
  submit(transaction: Uint8Array): void {
    const verdict = this.#run("validator_submit", concat([transaction]));
    if (!verdict) throw new QuorateError("halted", "the validator has stopped");
    if (verdict.length > 0) throw readVerdict(verdict);
  }

  /** Ceases at once, and resolves when the storage is closed. Just closing the page is safe too. */
  stop(): Promise<void> {
    if (!this.#ended && !this.#options.storage.closed)
      this.#machine.call("validator_stop", undefined, "halted");
    return this.#end();
  }

  async #begin(): Promise<void> {
    const { lease, transport } = this.#options;
    if (![undefined, "first", "override"].includes(lease)) {
      throw new QuorateError("invalid", 'lease must be "first" or "override", or be left out');
    }
    if (lease === "first") this.#machine.call("validator_initialise", undefined, "storage");
    await this.#records.drain();
    this.#checkStorage();
    this.#machine.call(
      lease === "override" ? "validator_override" : "validator_start",
      undefined,
      "storage",
    );
    this.#settle();
    const validators = new Set(this.#peers);
    this.#stopListening = transport.listen({
      onFrame: (peer, frame) => {
        const verdict = this.#runFor(peer, "validator_receive", frame);
        if (verdict?.length) notify(this.#options.onError, readVerdict(verdict, peer));
      },
      onLink: (peer, up) => {
        if (up) this.#peers.add(peer);
        else if (!validators.has(peer)) this.#peers.delete(peer);
        this.#runFor(peer, "validator_link", uint(1, Number(up)));
      },
    });
    if (this.#ended) this.#stopListening();
    this.#deliver();
  }

  /** Runs a call on what the transport gave, and never throws into it. */
  #runFor(peer: Hex, name: string, rest: Uint8Array): Bytes | undefined {
    let input;
    try {
      input = concat([hex32(peer, "a peer's key"), rest]);
    } catch (cause) {
      notify(
        this.#options.onError,
        new QuorateError("undecodable", "the transport gave no frame", { cause }),
      );
      return undefined;
    }
    return this.#run(name, input);
  }

  /** Gives the call's result, or `undefined` if the validator has stopped. */
  #run(name: string, input?: Bytes): Bytes | undefined {
    if (this.#ended) return undefined;
    let result;
    try {
      this.#checkStorage();
      result = this.#machine.call(name, input, "halted");
      this.#settle();
    } catch (cause) {
      this.#halt(cause);
      return undefined;
    }
    this.#deliver();
    return result;
  }

  /** Once the storage is closed, another page may be running this key. */
  #checkStorage(): void {
    if (this.#options.storage.closed)
      throw new QuorateError("storage", "its storage has been closed");
  }

  /** Starts the write and the timer that the last call has left due. */
  #settle(): void {
    if (!this.#records.synced && !this.#records.writing) {
      this.#records.flush().then(
        () => this.#run("validator_poll"),
        (cause: unknown) => this.#halt(new QuorateError("storage", "a write failed", { cause })),
      );
    }
    const reader = new Reader(this.#machine.call("validator_status"));
    if (reader.flag()) this.#status = readStatus(reader);
    const dueMs = reader.flag() ? reader.number(8) : undefined;
    if (dueMs === this.#timer?.dueMs) return;
    this.#timer?.cancel();
    this.#timer = undefined;
    if (dueMs === undefined) return;
    const cancel = this.#clock.after(Math.max(0, Math.ceil(dueMs - this.#clock.steadyMs())), () => {
      this.#timer = undefined;
      this.#run("validator_poll");
    });
    this.#timer = { dueMs, cancel };
  }

  #deliver(): void {
    if (this.#delivering) return;
    this.#delivering = true;
    while (this.#effects.length > 0) for (const effect of this.#effects.splice(0)) notify(effect);
    this.#delivering = false;
  }

  #send(to: Hex | undefined, frame: Bytes): void {
    for (const peer of to === undefined ? [...this.#peers] : [to]) {
      if (this.#ended || this.#options.storage.closed) return;
      try {
        this.#options.transport.send(peer, frame);
      } catch (cause) {
        notify(this.#options.onError, new QuorateError("link", "can't send", { peer, cause }));
      }
    }
  }

  #halt(cause: unknown): void {
    if (this.#ended) return;
    this.#end().catch(() => undefined);
    // The blocks that became final before this are still stored, so no later start reports them.
    const halted = new QuorateError("halted", "the validator has stopped", { cause });
    this.#effects.push(() => this.#options.onError(halted));
    this.#deliver();
  }

  #end(): Promise<void> {
    if (this.#ended) return this.#ended;
    this.#ended = this.#records.drain().finally(() => release(this.#options.storage));
    this.#timer?.cancel();
    this.#stopListening?.();
    return this.#ended;
  }
}

function release(storage: Storage): void {
  inUse.delete(storage);
  storage.close?.();
}

function readStatus(reader: Reader): Status {
  return {
    view: reader.number(8),
    height: reader.number(8),
    leader: reader.hex32(),
    standing: STANDINGS[reader.number(4)] ?? "mute",
  };
}

function readVerdict(verdict: Bytes, peer?: Hex): QuorateError {
  const reader = new Reader(verdict);
  const text = (): string => new TextDecoder().decode(reader.sized());
  return new QuorateError(text() as ErrorCode, text(), { peer });
}
