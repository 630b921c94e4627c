/** Time and timers. */
export interface Clock {
  /** Milliseconds since 1970, for blocks' times. */
  wallMs(): number;
  /** Milliseconds on a clock that never goes back, for timeouts. */
  steadyMs(): number;
  /** Calls `callback` once, after `delayMs`. Returns a function that cancels that. */
  after(delayMs: number, callback: () => void): () => void;
}

/** `setTimeout` fires at once beyond this. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** The browser's own. */
export const systemClock: Clock = {
  wallMs: () => Date.now(),
  steadyMs: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, Math.min(delayMs, MAX_DELAY_MS));
    return () => clearTimeout(timer);
  },
};
