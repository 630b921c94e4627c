import { type Bytes, type Hex, concat, hex32, sized, toHex, uint } from "../bytes.js";
import { type Chain, encodeChainId } from "../chain.js";
import { QuorateError } from "../errors.js";
import { Machine } from "../machine.js";

const MAX_BYTES = 65_535;
const DEFAULT_DRIFT_MS = 60_000;

/** What all validators of a chain agree on beforehand. Its hash covers every field. */
export interface Genesis {
  readonly chainId: string;
  /** From 1 to 64 keys, for good, in the order in which they lead. */
  readonly validators: readonly Hex[];
  /** The application's state before the first block. */
  readonly state: Uint8Array;
  /** The most that a block's transactions take, with 2 bytes for each; by default and at most 65,535. */
  readonly payloadBytes?: number;
  /** The most that the state takes; by default and at most 65,535. */
  readonly stateBytes?: number;
  /** How far a block's time may lie ahead of a validator's clock; by default a minute. */
  readonly maxClockDriftMs?: number;
}

/** The chain that `genesis` begins. */
export function chainOf(genesis: Genesis): Chain {
  return {
    chainId: genesis.chainId,
    genesisHash: toHex(Machine.shared().call("validator_chain", encodeGenesis(genesis))),
  };
}

export function encodeGenesis(genesis: Genesis): Bytes {
  const {
    state,
    payloadBytes = MAX_BYTES,
    stateBytes = MAX_BYTES,
    maxClockDriftMs = DEFAULT_DRIFT_MS,
  } = genesis;
  if (!(state instanceof Uint8Array) || state.length > stateBytes) {
    throw new QuorateError(
      "invalid",
      `the first state must be a Uint8Array of at most ${stateBytes} bytes`,
    );
  }
  return concat([
    encodeChainId(genesis.chainId),
    uint(2, payloadBytes, "payloadBytes"),
    uint(2, stateBytes, "stateBytes"),
    uint(8, maxClockDriftMs, "maxClockDriftMs"),
    sized(state),
    ...genesis.validators.map((key) => hex32(key, "each of validators")),
  ]);
}
