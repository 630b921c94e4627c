import type { Bytes } from "../bytes.js";
import type { Storage } from "../storage.js";

const BLOCK = "block/";

/** The name of a slot, which `src/page.rs` gives as a kind and a height. */
export function nameOf(kind: number, height: number): string {
  return ["safety", "checkpoint"][kind] ?? `${BLOCK}${height}`;
}

/** A validator's records: read from memory at once, and written to storage behind, in order. */
export class Records {
  readonly #storage: Storage;
  readonly #keepBlocks: number;
  readonly #all: Map<string, Bytes>;
  /** The names of the blocks, oldest first. */
  readonly #blocks: Set<string>;
  #unwritten = new Map<string, Bytes | undefined>();
  #writing: Promise<void> | undefined;

  constructor(storage: Storage, loaded: Map<string, Bytes>, keepBlocks: number) {
    this.#storage = storage;
    this.#keepBlocks = keepBlocks;
    this.#all = new Map(loaded);
    const height = (name: string): number => Number(name.slice(BLOCK.length));
    const blocks = [...loaded.keys()].filter((name) => name.startsWith(BLOCK));
    this.#blocks = new Set(blocks.sort((left, right) => height(left) - height(right)));
  }

  /** Whether every write so far is durable. After a failure it never is. */
  get synced(): boolean {
    return !this.#writing && this.#unwritten.size === 0;
  }

  get writing(): boolean {
    return this.#writing !== undefined;
  }

  read(name: string): Bytes | undefined {
    return this.#all.get(name);
  }

  write(name: string, record: Bytes): void {
    this.#all.set(name, record);
    this.#unwritten.set(name, record);
    if (name.startsWith(BLOCK)) this.#blocks.add(name);
    for (const oldest of this.#blocks) {
      if (this.#blocks.size <= this.#keepBlocks) break;
      this.#blocks.delete(oldest);
      this.#all.delete(oldest);
      this.#unwritten.set(oldest, undefined);
    }
  }

  /** Writes all that waits as one batch, or joins the batch that is under way. */
  flush(): Promise<void> {
    this.#writing ??= this.#writeBatch().then(() => {
      this.#writing = undefined;
    });
    return this.#writing;
  }

  async drain(): Promise<void> {
    while (!this.synced) await this.flush();
  }

  async #writeBatch(): Promise<void> {
    const batch = this.#unwritten;
    this.#unwritten = new Map();
    await this.#storage.write(batch);
  }
}
