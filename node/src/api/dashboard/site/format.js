// Numbers, times and keys, as people read them.

/** @param {number} value */
export function number(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 3);
  return `${number(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} timeMs */
export const clock = (timeMs) => new Date(timeMs).toLocaleTimeString("en-GB");

/** The start of a key, as the node's log gives it. @param {string} key */
export const short = (key) => key.slice(0, 8);
