export { type Bytes, type Hex, fromHex, toHex } from "./bytes.js";
export type { Chain } from "./chain.js";
export { type Clock, systemClock } from "./clock.js";
export { type ErrorCode, type OnError, QuorateError } from "./errors.js";
export { type IndexedDbOptions, IndexedDbStorage } from "./indexeddb.js";
export {
  type AsyncSigner,
  type Signer,
  hash,
  keyFromSeed,
  keyFromWebCrypto,
  verifySignature,
} from "./keys.js";
export {
  type Draft,
  type Instruction,
  type SignedTransaction,
  signTransaction,
} from "./ledger/transaction.js";
export type { Channel } from "./links/channel.js";
export { type ChannelOptions, Links, type LinksOptions } from "./links/links.js";
export { type Signalling, connectWebRtc, dtlsBinding } from "./links/webrtc.js";
export { connectWebSocket } from "./links/websocket.js";
export { init } from "./machine.js";
export type { Storage } from "./storage.js";
export type { Transport, TransportListener } from "./transport.js";
