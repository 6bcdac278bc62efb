// Starts the jobs of Run, Compare and Tune, and follows them through lost connections and reloads.
//
// A job in the state has the `draft` that it was made from, the `route` and `body` that were sent, a
// `token` that makes posting it twice harmless, and then the server's `id`, `status`, `progress` and
// `result`. A `problem` has ended it; a `setback` only delays it.

import { Problem, RETRY_MS, call, pause } from "./api.js";
import { state, update } from "./state.js";
import { load, newId, save } from "./storage.js";

const POLL_MS = 250;
// A connection that died silently would otherwise be waited for without end.
const PATIENCE_MS = 60_000;
const PANELS = ["run", "compare", "tune"];
// A search lasts long enough to outlive its tab, so any tab that opens meanwhile joins it.
const OPEN_SEARCH = "open search";

export const isBusy = (job) => ["connecting", "queued", "running"].includes(job?.status);

/** The panel's earlier job is cancelled. `facts` are kept with the job, for its report. */
export function startJob(panel, route, request, facts = {}) {
  const job = { ...facts, token: newId(), draft: state.draft, route, status: "connecting" };
  try {
    job.body = JSON.stringify(request());
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    sessionStorage.removeItem(`job ${panel}`);
    return put(panel, { ...job, status: "failed", problem });
  }
  follow(panel, job);
}

export function stopJob(panel) {
  put(panel, { ...state.jobs[panel], isStopping: true });
  remember(panel, state.jobs[panel]);
}

export function rejoinJobs() {
  for (const panel of PANELS) {
    const job = load(sessionStorage, `job ${panel}`) ?? (panel === "tune" && load(localStorage, OPEN_SEARCH));
    if (job) follow(panel, { ...job, status: "connecting" });
  }
}

const put = (panel, job) => update({ jobs: { ...state.jobs, [panel]: job } });

async function follow(panel, job) {
  const isWanted = () => state.jobs[panel].token === job.token;
  put(panel, job);
  remember(panel, job);
  // Only the key that posted a job can see it.
  let key;
  while (isBusy(job)) {
    const before = job;
    const tried = key ?? state.key;
    job = await advance(job, tried, !isWanted() || state.jobs[panel].isStopping);
    if (!job.setback) key = tried;
    if (isWanted()) {
      put(panel, { ...job, isStopping: state.jobs[panel].isStopping });
      if (job.id !== before.id || !isBusy(job)) remember(panel, state.jobs[panel]);
    }
    if (isBusy(job)) await pause(job.setback ? RETRY_MS : POLL_MS);
  }
}

async function advance(job, key, shouldStop) {
  const options = { key, signal: AbortSignal.timeout(PATIENCE_MS) };
  const headers = { Prefer: "respond-async", "Idempotency-Key": job.token };
  try {
    const { id, status, progress, result, error } = await (job.id
      ? call(shouldStop ? "DELETE" : "GET", `v1/jobs/${encodeURIComponent(job.id)}`, options)
      : call("POST", job.route, { ...options, headers, body: job.body }));
    return { ...job, id, status, progress, result, problem: error && new Problem(error), setback: null };
  } catch (problem) {
    // A job that exists runs on, whatever keeps the page from seeing it.
    if (problem.isPassing || (job.id && problem.status !== 404)) return { ...job, setback: problem };
    return { ...job, status: "failed", problem, setback: null };
  }
}

/** The server keeps the result, so what is stored is how to ask for it. */
function remember(panel, job) {
  const { progress, result, problem, setback, body, ...rest } = job;
  const stored = job.id ? rest : { ...rest, body };
  if (problem) sessionStorage.removeItem(`job ${panel}`);
  else save(sessionStorage, `job ${panel}`, stored);
  if (panel !== "tune" || !job.id) return;
  if (isBusy(job)) save(localStorage, OPEN_SEARCH, stored);
  else if (load(localStorage, OPEN_SEARCH)?.token === job.token) localStorage.removeItem(OPEN_SEARCH);
}
