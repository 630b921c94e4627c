import type { Bytes } from "./bytes.js";

/** Named records for one validator. Nothing else may use them while it runs, nor run its key. */
export interface Storage {
  /** Every record. */
  load(): Promise<Map<string, Bytes>>;
  /**
   * Makes all of `changes` or none, where `undefined` deletes. It resolves only once they would
   * survive a loss of power, because votes leave as soon as it does. Calls never overlap.
   */
  write(changes: ReadonlyMap<string, Bytes | undefined>): Promise<void>;
  /** Lets another validator have it. */
  close?(): void;
  /** Once this is true, its validator halts before it signs anything more. */
  readonly closed?: boolean;
}
