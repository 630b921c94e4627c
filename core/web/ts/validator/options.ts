import type { Block } from "../block.js";
import { type Bytes, type Hex, concat, uint } from "../bytes.js";
import type { Clock } from "../clock.js";
import { type OnError, QuorateError } from "../errors.js";
import type { Signer } from "../keys.js";
import type { Storage } from "../storage.js";
import type { Transport } from "../transport.js";
import type { Genesis } from "./genesis.js";

/**
 * A deterministic state machine, whose state is bytes. Its methods must give the same answer on
 * every validator, at once and with no effects: they also run on blocks that never become final.
 * If one throws, the error goes to `onError`, and the transaction is refused or dropped.
 */
export interface Application {
  /** Whether `transaction` could ever run: its form, and its signature if it has one. */
  isValid(transaction: Bytes): boolean;
  /** Whether it may still run on `state`. Only this keeps a transaction from running twice. */
  isFresh(state: Bytes, transaction: Bytes): boolean;
  /** Runs a valid and fresh transaction, in a block whose time is `timeMs`. */
  execute(
    state: Bytes,
    transaction: Bytes,
    timeMs: number,
  ): { state: Uint8Array; receipt: Uint8Array };
}

/** A block that will never be undone. */
export interface FinalBlock extends Block {
  /** Its transactions in order, each with its receipt. */
  readonly results: readonly { readonly transaction: Bytes; readonly receipt: Bytes }[];
  /** The state after it. */
  readonly state: Bytes;
}

/** A rare event. */
export type Notice =
  /** Peers no longer had the blocks up to `height`, so it took their certified state. No `onFinal` comes for those. */
  | { type: "skipped"; height: number }
  /** A validator has provably misbehaved. */
  | { type: "evidence"; offender: Hex; evidence: Bytes }
  /** A pending transaction threw, outgrew the state, or gave different results on different validators. */
  | { type: "dropped"; transaction: Bytes }
  /** The application gives another result here than a quorum has certified. Nothing more is committed. */
  | { type: "diverged"; height: number }
  /** The storage is an old copy, or the key is in use elsewhere. It follows without voting. */
  | { type: "leaseLost" };

/** Each validator's own choices, in milliseconds. */
export interface Timing {
  /** The shortest wait for a leader; by default 1,000. */
  viewTimeoutMs?: number;
  /** The longest, however often the timeout has doubled; by default 30,000. */
  maxViewTimeoutMs?: number;
  /** As leader, wait this long after the previous block; by default 0. */
  minBlockTimeMs?: number;
  /** Make an empty block after this long without any; by default 0, for never. */
  heartbeatMs?: number;
}

/** What a validator is made of. */
export interface ValidatorOptions {
  genesis: Genesis;
  application: Application;
  /** A key that is not among the validators follows the chain without voting. */
  key: Signer;
  transport: Transport;
  /** The validator closes it when it stops, or fails to start. */
  storage: Storage;
  /** By default, the browser's. */
  clock?: Clock;
  timing?: Timing;
  /**
   * With empty storage, a validator follows but never votes, since its key may have signed what the
   * storage has lost. `first` is for the one start in a key's life on a chain at which it has signed
   * nothing. `override` votes regardless, and counts as one of the faulty until it has caught up.
   */
  lease?: "first" | "override";
  /** How many final blocks to keep, in memory and storage, for peers that are behind; by default 256. */
  keepBlocks?: number;
  /** Takes each final block, in order. After a reload, the last few may come again. */
  onFinal?: (block: FinalBlock) => void;
  /** A quorum has given a view up, and `leader` now leads `view`. */
  onViewChange?: (change: { view: number; leader: Hex }) => void;
  onNotice?: (notice: Notice) => void;
  /** Takes bad frames and the application's errors. Only the code `halted` means that it has stopped. */
  onError: OnError;
}

export function encodeTiming(timing: Timing = {}): Bytes {
  const { viewTimeoutMs = 1_000, minBlockTimeMs = 0, heartbeatMs = 0 } = timing;
  const { maxViewTimeoutMs = Math.max(30_000, viewTimeoutMs) } = timing;
  if (viewTimeoutMs < 1 || maxViewTimeoutMs < viewTimeoutMs) {
    throw new QuorateError("invalid", "viewTimeoutMs must be from 1 to maxViewTimeoutMs");
  }
  const fields = Object.entries({ viewTimeoutMs, maxViewTimeoutMs, minBlockTimeMs, heartbeatMs });
  return concat(fields.map(([name, value]) => uint(8, value, name)));
}
