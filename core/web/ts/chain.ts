import { type Bytes, type Hex, concat, hex32, uint, utf8 } from "./bytes.js";
import { QuorateError } from "./errors.js";

/** What tells one chain from every other. */
export interface Chain {
  /** Its name: 1 to 64 ASCII letters, digits, `-`, `_` and `.`. */
  readonly chainId: string;
  /** The hash of its genesis. */
  readonly genesisHash: Hex;
}

export function encodeChainId(chainId: string): Bytes {
  if (typeof chainId !== "string" || !/^[\w.-]{1,64}$/.test(chainId)) {
    throw new QuorateError("invalid", "chainId must be 1 to 64 ASCII letters, digits, -, _ and .");
  }
  return concat([uint(1, chainId.length), utf8(chainId)]);
}

export function encodeChain({ chainId, genesisHash }: Chain): Bytes {
  return concat([encodeChainId(chainId), hex32(genesisHash, "genesisHash")]);
}
