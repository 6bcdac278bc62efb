// The program as the server reads it, without the strategy's steps. It is what the page can show
// of a file or a kernel, and it has the program's errors when the strategy's come first.
//
// `state.reading` has the `request` that was last answered, and its `result` or `problem`.

import { RETRY_MS, attempt } from "./api.js";
import { programFile, readingRequest } from "./requests.js";
import { state, update, watch } from "./state.js";

const PAUSE_MS = 300;

let timer;
let pending;
let known = {};

/** Whether the Program editor has no text of the user's to show. */
export const isReadByServer = (draft) => Boolean(draft.kernel || programFile(draft));

function isNeeded() {
  const faults = Object.values(state.live.answers).flatMap((it) => it.problem?.diagnostics ?? []);
  return isReadByServer(state.draft) || faults.some((it) => it.source === "strategy");
}

function currentRequest() {
  if (!isNeeded()) return undefined;
  if (known.draft !== state.draft) known = { draft: state.draft, text: JSON.stringify(readingRequest(state.draft)) };
  return known.text + state.key;
}

export const currentReading = () => (isNeeded() && state.reading.request === currentRequest() ? state.reading : undefined);

async function ask(request) {
  const { signal } = (pending = new AbortController());
  const answer = await attempt("v1/transform", readingRequest(state.draft), signal);
  if (signal.aborted) return;
  update({ reading: { request, ...answer } });
  if (answer.problem?.isPassing) timer = setTimeout(ask, RETRY_MS, request);
}

watch(
  () => [currentRequest()],
  (request) => {
    pending?.abort();
    clearTimeout(timer);
    const answer = currentReading();
    if (request && (!answer || answer.problem?.isPassing)) timer = setTimeout(ask, PAUSE_MS, request);
  },
);
