// Answers what `src/page.rs` asks. Frames and callbacks wait until the module has returned, so that
// they may call the validator in turn.

import { readBlock } from "../block.js";
import { type Bytes, type Hex, Reader, concat, sized, uint } from "../bytes.js";
import type { Clock } from "../clock.js";
import { QuorateError } from "../errors.js";
import type { Host } from "../machine.js";
import type { FinalBlock, Notice, ValidatorOptions } from "./options.js";
import { type Records, nameOf } from "./records.js";
import type { Signatures } from "./signatures.js";

/** Numbered as `Request` in `src/page.rs`. */
enum Request {
  Sign = 0,
  Send = 1,
  SteadyMs = 2,
  WallMs = 3,
  Read = 4,
  Write = 5,
  Synced = 6,
  IsValid = 7,
  IsFresh = 8,
  Execute = 9,
  Receipt = 10,
  Final = 11,
  ViewChange = 12,
  Notice = 13,
}

const YES = new Uint8Array();

/** What the answers come from. */
export interface Surroundings {
  options: ValidatorOptions;
  clock: Clock;
  records: Records;
  signatures: Signatures;
  /** Sends to one peer, or to all. */
  send: (peer: Hex | undefined, frame: Bytes) => void;
  /** Queues what must wait. */
  later: (effect: () => void) => void;
}

export function hostOf({ options, clock, records, signatures, send, later }: Surroundings): Host {
  const { application, genesis, onError, onFinal, onViewChange, onNotice } = options;
  const results: FinalBlock["results"][number][] = [];
  const slot = (reader: Reader): string => nameOf(reader.number(1), reader.number(8));
  // A promise would pass for true.
  const verdict = (answer: unknown): Bytes | undefined => {
    if (typeof answer !== "boolean") throw new TypeError("it must give true or false, at once");
    return answer ? YES : undefined;
  };
  // Peers choose these methods' input, so what they throw must not stop the validator.
  const guarded = (method: string, answer: () => Bytes | undefined): Bytes | undefined => {
    try {
      return answer();
    } catch (cause) {
      later(() =>
        onError(new QuorateError("application", `the application's ${method} failed`, { cause })),
      );
      return undefined;
    }
  };

  return (request: Request, message) => {
    const reader = new Reader(message);
    switch (request) {
      case Request.Sign:
        return signatures.of(reader.sized());
      case Request.SteadyMs:
        return uint(8, Math.floor(clock.steadyMs()), "the clock's steadyMs");
      case Request.WallMs:
        return uint(8, Math.floor(clock.wallMs()), "the clock's wallMs");
      case Request.Read:
        return records.read(slot(reader));
      case Request.Synced:
        return verdict(records.synced);
      case Request.IsValid:
        return guarded("isValid", () => verdict(application.isValid(reader.sized())));
      case Request.IsFresh:
        return guarded("isFresh", () =>
          verdict(application.isFresh(reader.sized(), reader.sized())),
        );
      case Request.Execute:
        return guarded("execute", () => {
          const { state, receipt } = application.execute(
            reader.sized(),
            reader.sized(),
            reader.number(8),
          );
          return concat([sized(state), receipt]);
        });
      case Request.Write:
        records.write(slot(reader), reader.sized());
        break;
      case Request.Send:
        later(() => send(reader.flag() ? reader.hex32() : undefined, reader.sized()));
        break;
      case Request.Receipt:
        results.push({ transaction: reader.sized(), receipt: reader.sized() });
        break;
      case Request.Final: {
        const block = { ...readBlock(reader), state: reader.sized(), results: results.splice(0) };
        later(() => onFinal?.(block));
        break;
      }
      case Request.ViewChange:
        later(() => onViewChange?.({ view: reader.number(8), leader: reader.hex32() }));
        break;
      case Request.Notice:
        later(() => onNotice?.(readNotice(reader, genesis.validators)));
        break;
    }
    return undefined;
  };
}

function readNotice(reader: Reader, validators: readonly Hex[]): Notice {
  switch (reader.number(1)) {
    case 0:
      return { type: "skipped", height: reader.number(8) };
    case 1:
      return {
        type: "evidence",
        offender: validators[reader.number(2)] ?? "",
        evidence: reader.take(),
      };
    case 2:
      return { type: "dropped", transaction: reader.sized() };
    case 3:
      return { type: "diverged", height: reader.number(8) };
    default:
      return { type: "leaseLost" };
  }
}
