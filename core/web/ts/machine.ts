// The other side of this is src/host.rs. Only bytes cross, and the module owns every pointer.

import { type Bytes, concat } from "./bytes.js";
import { type ErrorCode, QuorateError } from "./errors.js";

/** Answers the module's request number `request`, or gives nothing. */
export type Host = (request: number, message: Bytes) => Uint8Array | undefined;

let compiled: WebAssembly.Module | undefined;
let shared: Machine | undefined;

/**
 * Loads the WebAssembly, before anything else is used. By default it is fetched from beside this
 * file; pass its address or bytes if it is elsewhere.
 */
export async function init(source?: string | URL | BufferSource): Promise<void> {
  if (compiled) return;
  source ??= new URL("./quorate.wasm", import.meta.url);
  try {
    if (typeof source === "string" || source instanceof URL) {
      const response = await fetch(source);
      if (!response.ok) throw new Error(`${response.url} gave status ${response.status}`);
      source = await response.arrayBuffer();
    }
    compiled = await WebAssembly.compile(source);
  } catch (cause) {
    throw new QuorateError("invalid", "can't load quorate.wasm; pass init its address or bytes", {
      cause,
    });
  }
}

/** One instance of the module, with a memory of its own. */
export class Machine {
  readonly #exports: WebAssembly.Exports;
  #inbound: Uint8Array = new Uint8Array();
  #outbound: Bytes[] = [];
  /** Stays set if a call is cut short, which leaves the memory in no known state. */
  #busy = false;

  /** For calls that keep no state. */
  static shared(): Machine {
    if (!shared || shared.#busy) shared = new Machine();
    return shared;
  }

  constructor(host?: Host) {
    if (!compiled) throw new QuorateError("invalid", "call `await init()` first");
    const view = (pointer: number, length: number): Bytes =>
      new Uint8Array(
        (this.#exports.memory as WebAssembly.Memory).buffer,
        pointer >>> 0,
        length >>> 0,
      );
    const quorate = {
      give: (pointer: number, length: number) => this.#outbound.push(view(pointer, length).slice()),
      take: (pointer: number, length: number) => view(pointer, length).set(this.#inbound),
      ask: (request: number): number => {
        const answer = host?.(request, this.#given());
        if (answer) this.#inbound = answer;
        return answer?.length ?? -1;
      },
      panicked: (): never => {
        throw new QuorateError(
          "halted",
          `a bug in quorate.wasm: ${new TextDecoder().decode(this.#given())}`,
        );
      },
    };
    this.#exports = new WebAssembly.Instance(compiled, { quorate }).exports;
  }

  /** Runs an export. If that refuses its input, this throws its reason with `code`. */
  call(name: string, input: Uint8Array = new Uint8Array(), code: ErrorCode = "invalid"): Bytes {
    if (!(input instanceof Uint8Array)) throw new QuorateError("invalid", "expected a Uint8Array");
    if (this.#busy) throw new QuorateError("halted", "an earlier call has not returned");
    this.#busy = true;
    this.#inbound = input;
    const succeeded = (this.#exports[name] as (length: number) => number)(input.length);
    this.#busy = false;
    const output = this.#given();
    if (!succeeded) throw new QuorateError(code, new TextDecoder().decode(output));
    return output;
  }

  #given(): Bytes {
    return concat(this.#outbound.splice(0));
  }
}
