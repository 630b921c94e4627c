import type { Bytes, Hex } from "./bytes.js";

/** What a transport tells its validator. Neither method throws. */
export interface TransportListener {
  /** A frame has come from `peer`, who has proved that key. */
  onFrame(peer: Hex, frame: Uint8Array): void;
  /** The link to `peer` has come up or gone down. */
  onLink(peer: Hex, up: boolean): void;
}

/** Carries frames between keys. It may lose, repeat and reorder them, but must know their sender. */
export interface Transport {
  /** Sends `frame` if it can, without waiting. */
  send(peer: Hex, frame: Bytes): void;
  /** Reports to `listener`, beginning with the links that are up. Returns a function that ends that. */
  listen(listener: TransportListener): () => void;
}
