// Starts the jobs of Run, Compare and Tune, and follows them through lost connections and reloads.
//
// A job in the state has the `draft` that it was made from, the `route` and `body` that were sent, a
// `token` that makes posting it twice harmless, and then the server's `id`, `status`, `progress` and
// `result`. A `problem` has ended it; a `setback` only delays it.

import { PATIENCE_MS, Problem, RETRY_MS, call, events, pause } from "./api.js";
import { state, update } from "./state.js";
import { load, newId, save } from "./storage.js";

// Each holds one job.
const SLOTS = ["run", "kernel", "compare", "tune"];
// A search lasts long enough to outlive its tab, so any tab that opens meanwhile joins it.
const OPEN_SEARCH = "open search";
// By slot: what ends the wait for its job's events.
const listeners = new Map();

export const isBusy = (job) => ["connecting", "queued", "running"].includes(job?.status);

/** A kernel's runs have a slot of their own, so that the model's profile outlasts them. */
export const slotOf = (tab) => (tab === "run" && state.draft.kernel ? "kernel" : tab);

/** The slot's earlier job is cancelled. `facts` are kept with the job, for its report. */
export function startJob(slot, route, request, facts = {}) {
  const job = { ...facts, token: newId(), draft: state.draft, route, status: "connecting" };
  listeners.get(slot)?.abort();
  try {
    job.body = JSON.stringify(request());
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    sessionStorage.removeItem(`job ${slot}`);
    return put(slot, { ...job, status: "failed", problem });
  }
  follow(slot, job);
}

export function stopJob(slot) {
  put(slot, { ...state.jobs[slot], isStopping: true });
  remember(slot, state.jobs[slot]);
  listeners.get(slot)?.abort();
}

/** `draftOf` completes a draft that was stored. */
export function rejoinJobs(draftOf) {
  for (const slot of SLOTS) {
    const job = load(sessionStorage, `job ${slot}`) ?? (slot === "tune" && load(localStorage, OPEN_SEARCH));
    if (job) follow(slot, { ...job, draft: draftOf(job.draft), status: "connecting" });
  }
}

const put = (slot, job) => update({ jobs: { ...state.jobs, [slot]: job } });

async function follow(slot, job) {
  const isWanted = () => state.jobs[slot].token === job.token;
  function learn(changes) {
    const before = job;
    job = { ...job, setback: null, ...changes };
    if (!isWanted()) return;
    put(slot, { ...job, isStopping: state.jobs[slot].isStopping });
    if (job.id !== before.id || !isBusy(job)) remember(slot, state.jobs[slot]);
  }

  put(slot, job);
  remember(slot, job);
  // Only the key that posted a job can see it.
  let knownKey;
  while (isBusy(job)) {
    const key = knownKey ?? state.key;
    try {
      for await (const { id, status, progress, result, error } of news(slot, job, key)) {
        knownKey = key;
        learn({ id, status, progress, result, problem: error && new Problem(error) });
      }
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      // A job that exists runs on, whatever keeps the page from seeing it.
      const goesOn = problem.isPassing || (job.id && problem.status !== 404);
      learn(goesOn ? { setback: problem } : { status: "failed", problem });
      if (goesOn) await pause(RETRY_MS);
    }
  }
}

/** The server's descriptions of the job, from the one request that is due. */
async function* news(slot, job, key) {
  const options = { key, signal: AbortSignal.timeout(PATIENCE_MS) };
  const address = `v1/jobs/${encodeURIComponent(job.id)}`;
  if (!job.id) {
    const headers = { Prefer: "respond-async", "Idempotency-Key": job.token };
    yield await call("POST", job.route, { ...options, headers, body: job.body });
  } else if (state.jobs[slot].token !== job.token || state.jobs[slot].isStopping) {
    yield await call("DELETE", address, options);
  } else if (document.hidden) {
    await pause(RETRY_MS);
  } else {
    yield* listen(slot, `${address}/events`, key);
  }
}

async function* listen(slot, route, key) {
  const { signal } = listeners.set(slot, new AbortController()).get(slot);
  try {
    yield* events(route, { key, signal });
  } catch (problem) {
    if (signal.aborted) return;
    throw problem;
  }
  // The job has ended, or else the server is stopping.
  await pause(RETRY_MS);
}

/** The server keeps the result, so what is stored is how to ask for it. */
function remember(slot, job) {
  const { progress, result, problem, setback, body, ...rest } = job;
  const stored = job.id ? rest : { ...rest, body };
  if (problem) sessionStorage.removeItem(`job ${slot}`);
  else save(sessionStorage, `job ${slot}`, stored);
  if (slot !== "tune" || !job.id) return;
  if (isBusy(job)) save(localStorage, OPEN_SEARCH, stored);
  else if (load(localStorage, OPEN_SEARCH)?.token === job.token) localStorage.removeItem(OPEN_SEARCH);
}

// A browser has six connections to a server for all its tabs, so one that is hidden holds none.
// One that goes offline does not close them by itself.
const stopListening = () => listeners.forEach((listener) => listener.abort());
document.addEventListener("visibilitychange", stopListening);
addEventListener("offline", stopListening);
