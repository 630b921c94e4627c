import type { Block } from "../block.js";
import { type Bytes, type Hex, hex32 } from "../bytes.js";
import { QuorateError } from "../errors.js";
import { type Endpoint, NodeRefusal, fieldsOf, request } from "./http.js";
import {
  LightClient,
  type ProvedBalance,
  type ProvedEntry,
  type ProvedTransaction,
} from "./light-client.js";
import { type SignedTransaction, encodeKey } from "./transaction.js";

/** The latest epochs that are kept. An earlier one is followed to again, from the checkpoint. */
const MAX_EPOCHS = 256;

/** A node, and what to check it against. */
export interface NodeClientOptions extends Endpoint {
  /** From `quorate checkpoint`, or from `light.checkpoint` on an earlier visit. */
  checkpoint: Uint8Array | string;
}

/** Where to read, and how new the answer must be. */
export interface ReadOptions {
  /** By default 0, which is `universal`. */
  dataspace?: number;
  /** Refuse an answer from below this height. Without it, a node may give a true but old one. */
  minHeight?: number;
}

/** Talks to a node, and believes only what the validators have committed. */
export class NodeClient {
  readonly #endpoint: Endpoint;
  readonly #root: LightClient;
  /** Oldest first, with no gaps. */
  readonly #followed: LightClient[] = [];

  constructor({ checkpoint, ...endpoint }: NodeClientOptions) {
    if (!/^https?:\/\/[^?#]+$/.test(String(endpoint.url)) || !URL.canParse(endpoint.url)) {
      throw new QuorateError(
        "invalid",
        "url must begin with http:// or https://, and have no query",
      );
    }
    this.#endpoint = endpoint;
    this.#root = new LightClient(checkpoint);
  }

  /** The latest epoch that it has checked. */
  get light(): LightClient {
    return this.#followed.at(-1) ?? this.#root;
  }

  /**
   * Sends a transaction, waits for its commit, and checks the proof of its result. After an error
   * it may still commit: send the same one again, which is harmless.
   */
  async submit({ id, bytes }: SignedTransaction): Promise<ProvedTransaction> {
    const { status, reason } = fieldsOf(
      await request(this.#endpoint, "/v1/transactions?wait=commit", bytes),
    );
    if (status === "pending" || status === "dropped") {
      const why = typeof reason === "string" ? ` (${reason})` : "";
      throw new NodeRefusal(202, {
        code: status,
        detail: `${status}${why}; send the same transaction again`,
      });
    }
    return this.transaction(id);
  }

  /** A committed transaction's result. */
  async transaction(id: Hex): Promise<ProvedTransaction> {
    hex32(id, "id");
    return this.#prove(`transactions/${id}`, (client, proof) => client.transaction(id, proof));
  }

  /** The block at `height`, or the one that the node says is its latest. */
  async block(height?: number): Promise<Block> {
    const { block } = await this.#prove(`blocks/${height ?? "latest"}`, (client, proof) => ({
      block: client.block(proof),
    }));
    if (height !== undefined && block.height !== height) {
      throw new QuorateError(
        "unverified",
        `the proof is of block ${block.height}, not of block ${height}`,
      );
    }
    return block;
  }

  /** A key's value, or its absence. */
  async entry(key: string, options: ReadOptions = {}): Promise<ProvedEntry> {
    encodeKey(key);
    const path = `kv/${encodeURIComponent(key)}${queryOf(options)}`;
    const proved = await this.#prove(path, (client, proof) =>
      client.entry(key, proof, options.dataspace),
    );
    return newEnough(proved, options);
  }

  /** An account's balance, or its absence. */
  async balance(id: Hex, options: ReadOptions = {}): Promise<ProvedBalance> {
    hex32(id, "id");
    const path = `accounts/${id}${queryOf(options)}`;
    const proved = await this.#prove(path, (client, proof) =>
      client.balance(id, proof, options.dataspace),
    );
    return newEnough(proved, options);
  }

  /** Fetches a proof, and has the client of its epoch `check` it. */
  async #prove<T extends { block: Block }>(
    path: string,
    check: (client: LightClient, proof: Bytes) => T,
  ): Promise<T> {
    const proof = await request(this.#endpoint, `/v1/light/${path}`);
    const epoch = LightClient.epochOf(proof);
    let client = this.#followed.findLast((known) => known.epoch <= epoch) ?? this.#root;
    while (client.epoch < epoch) {
      client = client.follow(await request(this.#endpoint, `/v1/light/epochs/${client.epoch + 1}`));
      if (client.epoch > this.light.epoch) this.#followed.push(client);
      if (this.#followed.length > MAX_EPOCHS) this.#followed.shift();
    }
    const proved = check(client, proof);
    // Validators who have handed over can't speak for a later block, even if their keys have leaked
    // since. Of theirs, the latest client takes only the block that began its epoch.
    const overstays =
      client.epoch < this.light.epoch && proved.block.height >= this.light.startHeight;
    return overstays ? check(this.light, proof) : proved;
  }
}

function queryOf({ dataspace = 0, minHeight = 0 }: ReadOptions): string {
  if (![dataspace, minHeight].every((value) => Number.isSafeInteger(value) && value >= 0)) {
    throw new QuorateError("invalid", "dataspace and minHeight must be whole numbers, 0 or more");
  }
  return `?dataspace=${dataspace}&min_height=${minHeight}`;
}

function newEnough<T extends { block: Block }>(proved: T, { minHeight = 0 }: ReadOptions): T {
  if (proved.block.height < minHeight) {
    throw new QuorateError(
      "unverified",
      `the proof is of block ${proved.block.height}, which is below ${minHeight}`,
    );
  }
  return proved;
}
