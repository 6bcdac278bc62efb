// The HTTP API. Routes are relative, so the page also works behind a proxy's prefix.

import { state } from "./state.js";

export const RETRY_MS = 1000;
// A connection that died silently would otherwise be waited for without end.
export const PATIENCE_MS = 60_000;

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

function noAnswer() {
  throw new Problem({ detail: "The server does not answer. The page keeps trying." });
}

export function authorization(key) {
  if (/[^ -~]/.test(key)) throw new Problem({ status: 401 });
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** `body` is the reply's JSON, which a proxy's own error lacks. */
export function refusal({ status, statusText }, body) {
  return new Problem({ detail: `The server answered ${status} ${statusText}.`, status, ...body });
}

async function send(method, route, { body, signal, headers = {}, key = state.key }) {
  headers = { ...headers, ...authorization(key), ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(route, { method, headers, signal, body }).catch(noAnswer);
  if (!response.ok) throw refusal(response, await response.json().catch(() => null));
  return response;
}

/** The `body` among the options is JSON text. */
export async function call(method, route, options = {}) {
  return (await send(method, route, options)).json().catch(noAnswer);
}

/** Gives a `result` and the `seconds` that it took, or a `problem`. */
export function attempt(route, request, signal) {
  const start = performance.now();
  return call("POST", route, { body: JSON.stringify(request), signal }).then(
    (result) => ({ result, seconds: (performance.now() - start) / 1000 }),
    (problem) => ({ problem }),
  );
}

/** The data of each server-sent event. The browser's own EventSource cannot send a key. */
export async function* events(route, { key, signal }) {
  const silence = new AbortController();
  const bePatient = () => setTimeout(() => silence.abort(), PATIENCE_MS);
  let timer = bePatient();
  try {
    const response = await send("GET", route, { key, signal: AbortSignal.any([signal, silence.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let chunk; (chunk = (await reader.read().catch(noAnswer)).value); ) {
      clearTimeout(timer);
      timer = bePatient();
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
    }
  } finally {
    clearTimeout(timer);
  }
}
