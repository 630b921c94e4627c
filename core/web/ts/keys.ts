import { type Bytes, type Hex, concat, hex32, toHex } from "./bytes.js";
import { QuorateError } from "./errors.js";
import { Machine } from "./machine.js";

/** An Ed25519 key. It may take its time, as WebCrypto or a wallet does. */
export interface Signer {
  readonly publicKey: Hex;
  /** The 64 bytes of RFC 8032's signature. */
  sign(message: Bytes): Uint8Array | Promise<Uint8Array>;
}

/** The key that 32 secret, random bytes define. */
export function keyFromSeed(seed: Uint8Array): Signer {
  if (!(seed instanceof Uint8Array) || seed.length !== 32) {
    throw new QuorateError("invalid", "a seed is a Uint8Array of 32 random bytes");
  }
  // The secret stays in a memory that no peer's bytes enter.
  const machine = new Machine();
  return {
    publicKey: toHex(machine.call("key_open", seed)),
    sign: (message) => machine.call("key_sign", message),
  };
}

/** A WebCrypto Ed25519 key, whose secret need not be extractable. */
export async function keyFromWebCrypto({ publicKey, privateKey }: CryptoKeyPair): Promise<Signer> {
  if (privateKey.algorithm.name !== "Ed25519") {
    throw new QuorateError(
      "invalid",
      `the key must be Ed25519, and it is ${privateKey.algorithm.name}`,
    );
  }
  return {
    publicKey: toHex(new Uint8Array(await crypto.subtle.exportKey("raw", publicKey))),
    sign: async (message) =>
      new Uint8Array(await crypto.subtle.sign("Ed25519", privateKey, message)),
  };
}

/** Whether `signature` is `key`'s by the chain's rule, which browsers' own verifiers don't all share. */
export function verifySignature(key: Hex, message: Uint8Array, signature: Uint8Array): boolean {
  if (signature.length !== 64) return false;
  return (
    Machine.shared().call("verify", concat([hex32(key, "the key"), signature, message]))[0] === 1
  );
}

/** Signs, and catches a signer whose secret is another key's here and not at every peer. */
export async function signWith(key: Signer, message: Bytes): Promise<Bytes> {
  return checkSignature(key, message, await key.sign(message));
}

export function checkSignature({ publicKey }: Signer, message: Bytes, signature: unknown): Bytes {
  if (!(signature instanceof Uint8Array) || !verifySignature(publicKey, message, signature)) {
    throw new QuorateError("invalid", `the signer gave no valid signature by ${publicKey}`);
  }
  return new Uint8Array(signature);
}

/** The BLAKE3 hash, which is a transaction's id and serves for a state root. */
export function hash(bytes: Uint8Array): Hex {
  return toHex(Machine.shared().call("hash", bytes));
}
