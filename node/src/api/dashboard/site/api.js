// Requests to the node that served the page.

const TOKEN = "quorate-token";

/** The node answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** It lasts as long as the tab. @param {string | null} token */
export function setToken(token) {
  if (token === null) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
}

/**
 * @template T
 * @param {string} path relative to the page, so that a proxy may put the node under a prefix
 * @param {number} patienceMs
 * @returns {Promise<T>}
 */
export async function get(path, patienceMs = 5000) {
  const token = sessionStorage.getItem(TOKEN);
  const reply = await fetch(path, {
    headers: token === null ? {} : { authorization: `Bearer ${token}` },
    cache: "no-store",
    signal: AbortSignal.timeout(patienceMs),
  });
  if (reply.ok) return reply.json();
  // Any other error comes from a proxy that could not reach the node.
  if (!reply.headers.get("content-type")?.includes("problem+json")) throw new Error(reply.statusText);
  throw new Refusal(reply.status, (await reply.json()).detail);
}
