// The HTTP API. Routes are relative, so the page also works behind a proxy's prefix.

import { state } from "./state.js";

export const RETRY_MS = 1000;

/** An RFC 9457 problem: the server's, or one that the page found itself. */
export class Problem extends Error {
  constructor({ detail, status, diagnostics = [] }) {
    super(detail);
    Object.assign(this, { status, diagnostics });
  }

  /** Whether the same request may succeed in a moment. */
  get isPassing() {
    return [undefined, 429, 502, 503, 504].includes(this.status);
  }
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** `body` is JSON text. */
export async function call(method, route, { body, signal, headers = {}, key = state.key } = {}) {
  if (/[^ -~]/.test(key)) throw new Problem({ status: 401 });
  if (key) headers.Authorization = `Bearer ${key}`;
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(route, { method, headers, signal, body });
    if (response.ok) return await response.json();
  } catch {
    throw new Problem({ detail: "The server does not answer. The page keeps trying." });
  }
  const detail = `The server answered ${response.status} ${response.statusText}.`;
  throw new Problem({ detail, status: response.status, ...(await response.json().catch(() => null)) });
}
