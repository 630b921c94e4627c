import { type Bytes, concat } from "../bytes.js";
import { QuorateError } from "../errors.js";

/** No proof is longer, so reading stops here. */
const MAX_REPLY_BYTES = 4 << 20;
/** Longer than a node waits for a commit, by default. */
const DEFAULT_TIMEOUT_MS = 60_000;

/** How to reach a node's API. */
export interface Endpoint {
  /** Such as `https://node.example.org:7401`. */
  url: string | URL;
  /** If the node asks for one. */
  token?: string;
  /** For each request; by default a minute. */
  timeoutMs?: number;
  /** By default, the browser's. */
  fetch?: (url: URL, init: RequestInit) => Promise<Response>;
}

/** A node's refusal, in its own words, which prove nothing. */
export class NodeRefusal extends QuorateError {
  /** The HTTP status. */
  readonly status: number;
  /** The API's error code, such as `not_found` or `lane_full`. */
  readonly problem: string | undefined;

  constructor(status: number, reply: Record<string, unknown>) {
    const { code, detail } = reply;
    super("node", `the node answered ${status}${typeof detail === "string" ? `: ${detail}` : ""}`);
    this.status = status;
    this.problem = typeof code === "string" ? code : undefined;
  }
}

/** A GET, or a POST of `body`. */
export async function request(endpoint: Endpoint, path: string, body?: Bytes): Promise<Bytes> {
  const { token, timeoutMs = DEFAULT_TIMEOUT_MS, fetch: send = fetch } = endpoint;
  const url = new URL(String(endpoint.url).replace(/\/?$/, path));
  const headers = new Headers();
  if (body) headers.set("content-type", "application/octet-stream");
  if (token !== undefined) headers.set("authorization", `Bearer ${token}`);
  let response, reply;
  try {
    const signal = AbortSignal.timeout(timeoutMs);
    response = await send(url, {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal,
      redirect: "error",
    });
    reply = await readBounded(response);
  } catch (cause) {
    // Browsers hide from the page which of the two it was.
    const hint =
      cause instanceof TypeError
        ? " (is it down, or does its `api.allowed_origins` lack this page's?)"
        : "";
    throw new QuorateError("node", `no reply from ${url.origin}${hint}`, { cause });
  }
  if (!response.ok) throw new NodeRefusal(response.status, fieldsOf(reply));
  return reply;
}

/** The fields of a JSON object; none if it is anything else. */
export function fieldsOf(reply: Bytes): Record<string, unknown> {
  try {
    return { ...(JSON.parse(new TextDecoder().decode(reply)) as object) };
  } catch {
    return {};
  }
}

async function readBounded({ body }: Response): Promise<Bytes> {
  const reader = body?.getReader();
  const pieces = [];
  let length = 0;
  for (;;) {
    const piece = (await reader?.read())?.value;
    if (!piece) return concat(pieces);
    length += piece.length;
    if (length > MAX_REPLY_BYTES) {
      await reader?.cancel();
      throw new Error(`it is longer than ${MAX_REPLY_BYTES} bytes`);
    }
    pieces.push(piece);
  }
}
