import { type Block, readBlock } from "../block.js";
import { type Bytes, type Hex, Reader, concat, fromHex, hex32, sized, uint } from "../bytes.js";
import type { Chain } from "../chain.js";
import { QuorateError } from "../errors.js";
import { Machine } from "../machine.js";
import { encodeKey } from "./transaction.js";

/** A committed transaction's place and result. */
export interface ProvedTransaction {
  readonly block: Block;
  readonly lane: number;
  /** Its position in the block, from 0. */
  readonly position: number;
  /** On a ledger, whether every instruction took effect. Otherwise none did. */
  readonly succeeded: boolean;
  /** On a ledger, what it paid. */
  readonly fee: bigint;
  /** In the application's own encoding. */
  readonly receipt: Bytes;
}

/** What a key held as of `block`, which need not be the latest. */
export interface ProvedEntry {
  readonly block: Block;
  /** `undefined` if the key is proved absent. */
  readonly entry:
    { readonly owner: Hex; readonly version: bigint; readonly value: Bytes } | undefined;
}

/** What an account held as of `block`, which need not be the latest. */
export interface ProvedBalance {
  readonly block: Block;
  /** `undefined` if the account is proved absent. */
  readonly balance: bigint | undefined;
}

/**
 * One epoch's validators, known to descend from a trusted checkpoint. It does no I/O, and takes
 * proofs from anyone: a bad one throws, with the code `unverified`.
 */
export class LightClient {
  readonly chain: Chain;
  readonly epoch: number;
  /** The height of the block that began the epoch, which is the last of the one before. */
  readonly startHeight: number;
  readonly validators: readonly Hex[];
  readonly #checkpoint: Bytes;

  /** Trusts the bytes or hex from `quorate checkpoint`. They must not come from the node that is checked. */
  constructor(checkpoint: Uint8Array | string) {
    this.#checkpoint =
      typeof checkpoint === "string" ? fromHex(checkpoint) : new Uint8Array(checkpoint);
    let reader;
    try {
      reader = new Reader(Machine.shared().call("light_describe", sized(this.#checkpoint)));
    } catch (cause) {
      throw new QuorateError("invalid", "can't read the checkpoint", { cause });
    }
    const chainId = new TextDecoder().decode(reader.take(reader.number(1)));
    this.chain = { chainId, genesisHash: reader.hex32() };
    this.epoch = reader.number(8);
    this.startHeight = reader.number(8);
    const validators = [];
    while (!reader.done) validators.push(reader.hex32());
    this.validators = validators;
  }

  /** The epoch whose client can check `proof`, by the proof's own word. */
  static epochOf(proof: Uint8Array): number {
    return new Reader(Machine.shared().call("light_epoch_of", proof, "unverified")).number(8);
  }

  /** All that it knows, to keep for a later visit. */
  get checkpoint(): Bytes {
    return this.#checkpoint.slice();
  }

  /** Checks how the next epoch began, and gives that epoch's client. */
  follow(proof: Uint8Array): LightClient {
    return new LightClient(this.#check("light_follow", proof).take());
  }

  block(proof: Uint8Array): Block {
    return readBlock(this.#check("light_block", proof));
  }

  transaction(id: Hex, proof: Uint8Array): ProvedTransaction {
    const reader = this.#check("light_transaction", hex32(id, "id"), proof);
    return {
      block: readBlock(reader),
      lane: reader.number(2),
      position: reader.number(4),
      succeeded: reader.flag(),
      fee: reader.u64(),
      receipt: reader.sized(),
    };
  }

  entry(key: string, proof: Uint8Array, dataspace = 0): ProvedEntry {
    const reader = this.#check(
      "light_entry",
      uint(2, dataspace, "dataspace"),
      sized(encodeKey(key)),
      proof,
    );
    return {
      block: readBlock(reader),
      entry: reader.flag()
        ? { owner: reader.hex32(), version: reader.u64(), value: reader.sized() }
        : undefined,
    };
  }

  balance(id: Hex, proof: Uint8Array, dataspace = 0): ProvedBalance {
    const reader = this.#check(
      "light_balance",
      uint(2, dataspace, "dataspace"),
      hex32(id, "id"),
      proof,
    );
    return { block: readBlock(reader), balance: reader.flag() ? reader.u64() : undefined };
  }

  #check(name: string, ...input: Uint8Array[]): Reader {
    return new Reader(
      Machine.shared().call(name, concat([sized(this.#checkpoint), ...input]), "unverified"),
    );
  }
}
