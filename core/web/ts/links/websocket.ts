import type { Hex } from "../bytes.js";
import { QuorateError } from "../errors.js";
import type { Links } from "./links.js";

const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 8_000;

/**
 * Keeps a link to `peer` over a WebSocket, and dials again until `links` closes.
 *
 * At `url` is either the peer, which passes the sockets that it accepts to its own `Links.add`, or a
 * relay that joins this socket to the peer's. A relay need not be trusted.
 */
export function connectWebSocket(links: Links, url: string | URL, peer: Hex): void {
  if (!links.peers.has(peer)) throw new QuorateError("invalid", `${peer} is not among the peers`);
  let pauseMs = FIRST_PAUSE_MS;
  const dial = (): void => {
    if (links.signal.aborted) return;
    const socket = new WebSocket(url);
    socket.addEventListener("error", () => {
      if (links.signal.aborted) return;
      // The rest of the address may hold a secret.
      links.report(
        new QuorateError("link", `the WebSocket to ${new URL(socket.url).host} failed`, { peer }),
      );
    });
    void links.add(socket, { peer }).then((proved) => {
      pauseMs = proved ? FIRST_PAUSE_MS : Math.min(2 * pauseMs, MAX_PAUSE_MS);
      if (!links.signal.aborted) links.clock.after(pauseMs, dial);
    });
  };
  dial();
}
