// Each end signs both ends' fresh X25519 keys, and the frames are sealed under what those keys
// agree on. So an old handshake fits no new one, and whoever passes a live one along can neither
// read nor make a frame.

import {
  type Bytes,
  type Hex,
  Reader,
  concat,
  equal,
  fromHex,
  toHex,
  uint,
  utf8,
} from "../bytes.js";
import { type Chain, encodeChain } from "../chain.js";
import { QuorateError } from "../errors.js";
import { type Signer, signWith, verifySignature } from "../keys.js";

const VERSION = 1;
const HELLO_BYTES = 1 + 3 * 32;
/** Comes first in what is signed, so that no proof is a vote's or a transaction's signature. */
const SIGNED_PREFIX = utf8("quorate link 1\0\0");
/** What sealing adds to a frame. */
export const SEAL_BYTES = 16;

/** One end of a channel that is not yet trusted. */
export interface Exchange {
  /** What both ends know of this channel and of no other; may be empty. */
  readonly binding: Bytes;
  send(message: Bytes): void;
  receive(): Promise<Bytes>;
  expects(peer: Hex): boolean;
}

/** The frames of one direction. Each has its number as its nonce, and so opens only in its place. */
export class Seal {
  readonly #key: CryptoKey;
  #count = 0;

  constructor(key: CryptoKey) {
    this.#key = key;
  }

  async close(frame: Bytes): Promise<Bytes> {
    return new Uint8Array(await crypto.subtle.encrypt(this.#next(), this.#key, frame));
  }

  async open(sealed: Bytes): Promise<Bytes> {
    try {
      return new Uint8Array(await crypto.subtle.decrypt(this.#next(), this.#key, sealed));
    } catch {
      throw new QuorateError("unauthenticated", "a frame was forged, altered, repeated or lost");
    }
  }

  #next(): AesGcmParams {
    return { name: "AES-GCM", iv: concat([uint(8, this.#count++), uint(4, 0)]) };
  }
}

/** A proved key, and the seals that only it shares. */
export interface Session {
  readonly peer: Hex;
  readonly outward: Seal;
  readonly inward: Seal;
}

/** Both ends do the same: they send a hello, and then a signature over both hellos. */
export async function shakeHands(chain: Chain, key: Signer, end: Exchange): Promise<Session> {
  const { subtle } = crypto;
  const chainDigest = await sha256(encodeChain(chain));
  const fresh = await subtle.generateKey("X25519", false, ["deriveBits"]);
  const share = new Uint8Array(await subtle.exportKey("raw", fresh.publicKey));
  const ours = concat([uint(1, VERSION), chainDigest, fromHex(key.publicKey), share]);
  end.send(ours);

  const theirs = await end.receive();
  const { peer, peerShare } = readHello(theirs, chainDigest);
  if (peer === key.publicKey || !end.expects(peer)) {
    throw new QuorateError(
      "unauthenticated",
      `the peer claims the key ${peer}, which is not expected`,
    );
  }
  const outward = concat([SIGNED_PREFIX, await sha256(concat([ours, theirs, end.binding]))]);
  const inward = concat([SIGNED_PREFIX, await sha256(concat([theirs, ours, end.binding]))]);
  end.send(await signWith(key, outward));
  if (!verifySignature(peer, inward, await end.receive())) {
    throw new QuorateError(
      "unauthenticated",
      `the peer did not prove the key ${peer} on this channel`,
    );
  }

  const agreement = {
    name: "X25519",
    public: await subtle.importKey("raw", peerShare, "X25519", true, []),
  };
  const shared = await subtle.deriveBits(agreement, fresh.privateKey, 256);
  const secret = await subtle.importKey("raw", shared, "HKDF", false, ["deriveKey"]);
  const seal = async (info: Bytes, use: KeyUsage): Promise<Seal> => {
    const derivation = { name: "HKDF", hash: "SHA-256", salt: chainDigest, info };
    return new Seal(
      await subtle.deriveKey(derivation, secret, { name: "AES-GCM", length: 256 }, false, [use]),
    );
  };
  return { peer, outward: await seal(outward, "encrypt"), inward: await seal(inward, "decrypt") };
}

function readHello(hello: Bytes, chainDigest: Bytes): { peer: Hex; peerShare: Bytes } {
  const reader = new Reader(hello);
  if (hello.length !== HELLO_BYTES || reader.number(1) !== VERSION) {
    throw new QuorateError("undecodable", `the first message is not a hello of version ${VERSION}`);
  }
  if (!equal(reader.take(32), chainDigest)) {
    throw new QuorateError("unauthenticated", "the peer has another chain id or genesis");
  }
  return { peer: toHex(reader.take(32)), peerShare: reader.take(32) };
}

async function sha256(bytes: Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
}
