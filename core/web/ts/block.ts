import type { Hex, Reader } from "./bytes.js";

/** A committed block. */
export interface Block {
  readonly height: number;
  readonly hash: Hex;
  readonly parent: Hex;
  /** Milliseconds since 1970. */
  readonly timeMs: number;
  /** The application's state after it. */
  readonly stateRoot: Hex;
}

export function readBlock(reader: Reader): Block {
  return {
    height: reader.number(8),
    hash: reader.hex32(),
    parent: reader.hex32(),
    timeMs: reader.number(8),
    stateRoot: reader.hex32(),
  };
}
