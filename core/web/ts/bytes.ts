import { QuorateError } from "./errors.js";

/** Bytes that the browser's APIs accept: not in shared memory. */
export type Bytes = Uint8Array<ArrayBuffer>;
/** A key or a hash, as 64 lower-case hex digits. */
export type Hex = string;

/** Lower-case hex. */
export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Reads lower-case hex. */
export function fromHex(text: string): Bytes {
  if (typeof text !== "string" || text.length % 2 !== 0 || /[^0-9a-f]/.test(text)) {
    throw new QuorateError("invalid", "expected an even number of lower-case hex digits");
  }
  return Uint8Array.from({ length: text.length / 2 }, (_, index) =>
    parseInt(text.slice(2 * index, 2 * index + 2), 16),
  );
}

/** Reads the key or hash that errors call `name`. */
export function hex32(text: Hex, name: string): Bytes {
  if (typeof text !== "string" || !/^[0-9a-f]{64}$/.test(text)) {
    throw new QuorateError("invalid", `${name} must be 64 lower-case hex digits`);
  }
  return fromHex(text);
}

export function utf8(text: string): Bytes {
  return new TextEncoder().encode(text);
}

export function concat(parts: readonly Uint8Array[]): Bytes {
  if (!parts.every((part) => part instanceof Uint8Array)) {
    throw new QuorateError("invalid", "expected a Uint8Array");
  }
  const whole = new Uint8Array(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

export function equal(left: Uint8Array, right: Uint8Array): boolean {
  return left.length === right.length && left.every((byte, index) => byte === right[index]);
}

/** A little-endian integer of `width` bytes, which errors call `name`. */
export function uint(width: 1 | 2 | 4 | 8, value: number | bigint, name = "a length"): Bytes {
  const exact = typeof value === "bigint" || Number.isSafeInteger(value);
  if (!exact || BigInt.asUintN(8 * width, BigInt(value)) !== BigInt(value)) {
    const rule = `a whole number from 0 to 2^${8 * width} - 1, and a bigint from 2^53`;
    throw new QuorateError("invalid", `${name} must be ${rule}; it is ${String(value)}`);
  }
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, BigInt(value), true);
  return bytes.slice(0, width);
}

/** Reads little-endian fields in order. */
export class Reader {
  #rest: Bytes;

  constructor(bytes: Bytes) {
    this.#rest = bytes;
  }

  get done(): boolean {
    return this.#rest.length === 0;
  }

  take(length = this.#rest.length): Bytes {
    if (length > this.#rest.length)
      throw new QuorateError("undecodable", "the bytes are truncated");
    const taken = this.#rest.slice(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  hex32(): Hex {
    return toHex(this.take(32));
  }

  flag(): boolean {
    return this.number(1) === 1;
  }

  u64(): bigint {
    return new DataView(this.take(8).buffer).getBigUint64(0, true);
  }

  number(width: 1 | 2 | 4 | 8): number {
    return this.take(width).reduceRight((high, byte) => high * 256 + byte, 0);
  }

  /** What follows a `u64` length. */
  sized(): Bytes {
    return this.take(this.number(8));
  }
}

/** `bytes` after their length as a `u64`. */
export function sized(bytes: Uint8Array): Bytes {
  return concat([uint(8, bytes.length), bytes]);
}
