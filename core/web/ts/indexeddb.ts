import { type Bytes, type Hex, hex32 } from "./bytes.js";
import { type Chain, encodeChain } from "./chain.js";
import { QuorateError } from "./errors.js";
import type { Storage } from "./storage.js";

const VERSION = 1;
const RECORDS = "records";
/** Long enough for the page that a reload replaces to let go. */
const DEFAULT_WAIT_MS = 5_000;

/** Whose storage to open. */
export interface IndexedDbOptions {
  chain: Chain;
  /** The validator's key. */
  publicKey: Hex;
  /** How long to wait for another page to close it; by default 5 seconds. `Infinity` makes a standby. */
  waitMs?: number;
}

/** One key's records on one chain. A Web Lock keeps the origin's other tabs and workers out. */
export class IndexedDbStorage implements Storage {
  readonly #database: IDBDatabase;
  readonly #unlock: () => void;
  #closed = false;

  private constructor(database: IDBDatabase, unlock: () => void) {
    this.#database = database;
    this.#unlock = unlock;
    // The site's data has been cleared, or another page is deleting the database.
    database.onclose = database.onversionchange = () => this.close();
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Fails with the code `locked` if another page has it open. */
  static async open({
    chain,
    publicKey,
    waitMs = DEFAULT_WAIT_MS,
  }: IndexedDbOptions): Promise<IndexedDbStorage> {
    encodeChain(chain);
    hex32(publicKey, "publicKey");
    if (!(waitMs >= 0)) throw new QuorateError("invalid", "waitMs must be 0 or more");
    const name = `quorate/${chain.chainId}/${chain.genesisHash}/${publicKey}`;
    const unlock = await lock(name, waitMs);
    try {
      const opening = indexedDB.open(name, VERSION);
      opening.onupgradeneeded = () => opening.result.createObjectStore(RECORDS);
      return new IndexedDbStorage(await resultOf(opening), unlock);
    } catch (cause) {
      unlock();
      throw new QuorateError("storage", `can't open the database ${name}`, { cause });
    }
  }

  async load(): Promise<Map<string, Bytes>> {
    const records = this.#database.transaction(RECORDS).objectStore(RECORDS);
    const [names, values] = await Promise.all([
      resultOf(records.getAllKeys()),
      resultOf(records.getAll()),
    ]);
    return new Map(names.map((name, index) => [name as string, values[index] as Bytes]));
  }

  write(changes: ReadonlyMap<string, Bytes | undefined>): Promise<void> {
    return new Promise((resolve, reject) => {
      // By default browsers report a commit before it is on the disk.
      const transaction = this.#database.transaction(RECORDS, "readwrite", {
        durability: "strict",
      });
      transaction.oncomplete = () => resolve();
      transaction.onabort = () =>
        reject(transaction.error ?? new Error("the transaction was aborted"));
      const records = transaction.objectStore(RECORDS);
      try {
        for (const [name, value] of changes) {
          if (value) records.put(value, name);
          else records.delete(name);
        }
      } catch (error) {
        transaction.abort();
        throw error;
      }
    });
  }

  /** Lets another page open it. */
  close(): void {
    this.#closed = true;
    this.#database.close();
    this.#unlock();
  }
}

function resultOf<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error ?? new Error("the request failed"));
  });
}

/** Takes the lock, and gives the function that releases it. */
function lock(name: string, waitMs: number): Promise<() => void> {
  if (!("locks" in navigator)) {
    throw new QuorateError(
      "storage",
      "storage needs Web Locks: serve the page by HTTPS, or from localhost",
    );
  }
  return new Promise((resolve, reject) => {
    const hold = (): Promise<void> => new Promise((release) => resolve(release));
    const wait = (): Promise<unknown> =>
      navigator.locks.request(
        name,
        waitMs === Infinity ? {} : { signal: AbortSignal.timeout(waitMs) },
        hold,
      );
    // A free lock is taken with no timer, which a busy page could lose to.
    navigator.locks
      .request(name, { ifAvailable: true }, (free) => (free ? hold() : wait()))
      .catch((cause: unknown) => {
        const taken = cause instanceof DOMException && cause.name === "TimeoutError";
        reject(
          taken
            ? new QuorateError(
                "locked",
                "another page runs this key's validator; close it, or wait longer",
              )
            : new QuorateError("storage", `can't lock ${name}`, { cause }),
        );
      });
  });
}
