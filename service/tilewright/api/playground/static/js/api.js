// The HTTP API. Routes are relative, so the page also works behind a proxy's prefix.

import { byId } from "./dom.js";

const POLL_MS = 250;

/** An RFC 9457 problem: the server's, or one that the page found itself. */
export class Problem extends Error {
  constructor({ detail, status, diagnostics = [] }) {
    super(detail);
    Object.assign(this, { status, diagnostics });
  }
}

export const apiKey = () => byId("api-key").value.trim();

export async function call(method, route, { body, signal, headers = {}, keepalive } = {}) {
  if (/[^ -~]/.test(apiKey())) {
    throw new Problem({ status: 401, detail: "An API key has only printable ASCII characters." });
  }
  if (apiKey()) headers.Authorization = `Bearer ${apiKey()}`;
  if (body) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(route, { method, headers, signal, keepalive, body: JSON.stringify(body) });
  } catch {
    throw new Problem({ detail: "The server does not answer. Is `tilewright serve` running?" });
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const detail = `The server answered ${response.status} ${response.statusText}.`;
  throw new Problem({ detail, status: response.status, ...answer });
}

/** Resolves to the job once it has succeeded or, through `signal`, been cancelled. */
export async function runJob(route, body, signal, onProgress) {
  let job = await call("POST", route, { body, headers: { Prefer: "respond-async" } });
  const address = `v1/jobs/${encodeURIComponent(job.id)}`;
  const abandon = () => call("DELETE", address, { keepalive: true });
  addEventListener("pagehide", abandon);
  try {
    while (job.status === "queued" || job.status === "running") {
      onProgress(job);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      job = await call(signal.aborted ? "DELETE" : "GET", address);
    }
  } finally {
    removeEventListener("pagehide", abandon);
  }
  if (job.status === "failed") throw new Problem(job.error);
  return job;
}
