import { type Bytes, type Hex, concat, hex32, sized, uint, utf8 } from "../bytes.js";
import { encodeChainId } from "../chain.js";
import { QuorateError } from "../errors.js";
import { type Signer, hash, signWith } from "../keys.js";

const VERSION = 1;
const SIGNED_PREFIX = utf8("quorate tx 1\0\0\0\0");
const MAX_INSTRUCTIONS = 1024;
const MAX_KEY_BYTES = 256;
const MAX_VALUE_BYTES = 64 << 10;
const DEFAULT_LIFETIME_MS = 60_000;

/** One step of a ledger transaction. `ifVersion` is the version that the key must have; 0 means absent. */
export type Instruction =
  | { type: "transfer"; to: Hex; amount: bigint | number }
  | { type: "put"; key: string; value: Uint8Array | string; ifVersion?: bigint | number }
  | { type: "delete"; key: string; ifVersion?: bigint | number }
  | { type: "settle"; dataspace: number; to: Hex; amount: bigint | number };

/** A transaction of the built-in ledger, before it is signed. */
export interface Draft {
  chainId: string;
  /** They succeed or fail together. */
  instructions: readonly Instruction[];
  /** The last block time at which it may run; by default, a minute from now. */
  expiryMs?: number;
  /** Tells equal transactions apart; by default, random. */
  nonce?: bigint;
  /** By default 0, which is `universal`. */
  dataspace?: number;
  /** By default, the chain's policy chooses. */
  lane?: number;
  /** What it pays for each TEU; by default 0, as on a permissioned chain. */
  fee?: bigint | number;
}

/** A transaction that is ready to send. It runs at most once, however often it is sent. */
export interface SignedTransaction {
  readonly id: Hex;
  readonly bytes: Bytes;
}

/** Encodes and signs a transaction of the built-in ledger. */
export async function signTransaction(key: Signer, draft: Draft): Promise<SignedTransaction> {
  const { instructions, nonce } = draft;
  checkSize("a transaction", instructions.length, 1, MAX_INSTRUCTIONS, "instructions");
  const body = concat([
    uint(1, VERSION),
    encodeChainId(draft.chainId),
    uint(8, draft.expiryMs ?? Date.now() + DEFAULT_LIFETIME_MS, "expiryMs"),
    nonce === undefined ? crypto.getRandomValues(new Uint8Array(8)) : uint(8, nonce, "nonce"),
    hex32(key.publicKey, "the signer's publicKey"),
    uint(2, draft.dataspace ?? 0, "dataspace"),
    option(2, draft.lane, "lane"),
    uint(8, draft.fee ?? 0, "fee"),
    uint(2, instructions.length),
    ...instructions.flatMap(encodeInstruction),
  ]);
  const bytes = concat([body, await signWith(key, concat([SIGNED_PREFIX, body]))]);
  return { id: hash(bytes), bytes };
}

function encodeInstruction(step: Instruction): Bytes[] {
  switch (step.type) {
    case "transfer":
      return [uint(4, 0), hex32(step.to, "to"), uint(8, step.amount, "amount")];
    case "put":
      return [
        uint(4, 1),
        sized(encodeKey(step.key)),
        sized(encodeValue(step.value)),
        option(8, step.ifVersion, "ifVersion"),
      ];
    case "delete":
      return [uint(4, 2), sized(encodeKey(step.key)), option(8, step.ifVersion, "ifVersion")];
    case "settle":
      return [
        uint(4, 3),
        uint(2, step.dataspace, "dataspace"),
        hex32(step.to, "to"),
        uint(8, step.amount, "amount"),
      ];
    default:
      throw new QuorateError("invalid", "an instruction's type is transfer, put, delete or settle");
  }
}

export function encodeKey(key: string): Bytes {
  if (typeof key !== "string" || key === "." || key === ".." || !key.isWellFormed()) {
    throw new QuorateError("invalid", "a key is well-formed text, other than `.` and `..`");
  }
  const bytes = utf8(key);
  checkSize("a key", bytes.length, 1, MAX_KEY_BYTES, "bytes");
  return bytes;
}

function encodeValue(value: Uint8Array | string): Uint8Array {
  const bytes = typeof value === "string" && value.isWellFormed() ? utf8(value) : value;
  if (!(bytes instanceof Uint8Array)) {
    throw new QuorateError("invalid", "a value is a Uint8Array or well-formed text");
  }
  checkSize("a value", bytes.length, 0, MAX_VALUE_BYTES, "bytes");
  return bytes;
}

function option(width: 2 | 8, value: bigint | number | undefined, name: string): Bytes {
  return value === undefined ? uint(1, 0) : concat([uint(1, 1), uint(width, value, name)]);
}

function checkSize(what: string, size: number, least: number, most: number, unit: string): void {
  if (size < least || size > most) {
    throw new QuorateError(
      "invalid",
      `${what} has ${least} to ${most} ${unit}, and this one has ${size}`,
    );
  }
}
