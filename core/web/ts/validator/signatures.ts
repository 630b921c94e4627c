import { type Bytes, toHex } from "../bytes.js";
import { type Signer, checkSignature } from "../keys.js";

/** Far more than a validator waits for at once. The oldest makes way. */
const MAX_KEPT = 64;

/** Lets a validator, which never waits, use a key that may take its time. */
export class Signatures {
  readonly #key: Signer;
  readonly #onReady: () => void;
  readonly #onFailure: (cause: unknown) => void;
  /** By message; `undefined` while the key is at work. */
  readonly #kept = new Map<string, Bytes | undefined>();

  constructor(key: Signer, onReady: () => void, onFailure: (cause: unknown) => void) {
    this.#key = key;
    this.#onReady = onReady;
    this.#onFailure = onFailure;
  }

  /** The signature, or else `onReady` comes when there is one. */
  of(message: Bytes): Bytes | undefined {
    const name = toHex(message);
    if (this.#kept.has(name)) return this.#kept.get(name);
    const [oldest] = this.#kept.keys();
    if (oldest !== undefined && this.#kept.size >= MAX_KEPT) this.#kept.delete(oldest);
    const signature = this.#key.sign(message);
    if (signature instanceof Uint8Array) {
      this.#kept.set(name, checkSignature(this.#key, message, signature));
    } else {
      this.#kept.set(name, undefined);
      this.#await(name, message, signature).catch(this.#onFailure);
    }
    return this.#kept.get(name);
  }

  async #await(name: string, message: Bytes, pending: Promise<Uint8Array>): Promise<void> {
    const signature = checkSignature(this.#key, message, await pending);
    if (this.#kept.has(name)) this.#kept.set(name, signature);
    this.#onReady();
  }
}
