import type { Bytes } from "../bytes.js";

/**
 * A reliable, ordered carrier of messages, which need not know who is at its other end. A
 * `WebSocket` is one, and so is an `RTCDataChannel`.
 */
export interface Channel {
  binaryType: string;
  readonly readyState: number | string;
  readonly bufferedAmount: number;
  send(message: Bytes): void;
  close(): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
}

export function stateOf({ readyState }: Channel): "connecting" | "open" | "closed" {
  if (readyState === 0 || readyState === "connecting") return "connecting";
  return readyState === 1 || readyState === "open" ? "open" : "closed";
}
