export { type Bytes, type Hex, fromHex, toHex } from "./bytes.js";
export type { Chain } from "./chain.js";
export { type Clock, systemClock } from "./clock.js";
export { type ErrorCode, type OnError, QuorateError } from "./errors.js";
export { type IndexedDbOptions, IndexedDbStorage } from "./indexeddb.js";
export { type Signer, hash, keyFromSeed, keyFromWebCrypto, verifySignature } from "./keys.js";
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
export type { Block } from "./block.js";
export { type Endpoint, NodeRefusal } from "./ledger/http.js";
export {
  LightClient,
  type ProvedBalance,
  type ProvedEntry,
  type ProvedTransaction,
} from "./ledger/light-client.js";
export { NodeClient, type NodeClientOptions, type ReadOptions } from "./ledger/node-client.js";
export { type Genesis, chainOf } from "./validator/genesis.js";
export type {
  Application,
  FinalBlock,
  Notice,
  Timing,
  ValidatorOptions,
} from "./validator/options.js";
export { type Status, Validator } from "./validator/validator.js";
