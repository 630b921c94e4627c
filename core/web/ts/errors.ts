/** What went wrong, for programs to match on. */
export type ErrorCode =
  /** An argument breaks a rule, which the message gives. */
  | "invalid"
  /** A peer's bytes don't decode. */
  | "undecodable"
  /** A peer's frame decodes, and breaks the protocol. */
  | "refused"
  /** The transaction has run already, or can run no more. */
  | "stale"
  /** The validator takes no transaction just now. */
  | "busy"
  /** A method of the application threw, or gave the wrong type. */
  | "application"
  /** A peer did not prove an expected key, or a frame was not that key's. */
  | "unauthenticated"
  /** A connection could not be made, or fell too far behind. */
  | "link"
  /** Another page has this validator's storage open. */
  | "locked"
  /** Storage failed, or holds something else. */
  | "storage"
  /** The validator can't go on, and has stopped. */
  | "halted"
  /** A node could not be reached, or refused the request. */
  | "node"
  /** A node's reply is not what the chain has committed. */
  | "unverified";

/** Every error of this package. */
export class QuorateError extends Error {
  override readonly name = "QuorateError";
  readonly code: ErrorCode;
  /** The peer whose link or bytes it concerns, if that is known. */
  readonly peer: string | undefined;

  constructor(code: ErrorCode, message: string, more: { peer?: string; cause?: unknown } = {}) {
    super(more.cause === undefined ? message : `${message}: ${describe(more.cause)}`, more);
    this.code = code;
    this.peer = more.peer;
  }
}

/** Takes what can't be thrown, because no call of the user's is under way. */
export type OnError = (error: QuorateError) => void;

function describe(cause: unknown): string {
  return cause instanceof Error ? cause.message : String(cause);
}

/** Calls a user's callback. What it throws is the page's uncaught error, and unwinds nothing here. */
export function notify<T extends unknown[]>(
  callback: ((...values: T) => void) | undefined,
  ...values: T
): void {
  try {
    callback?.(...values);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}
