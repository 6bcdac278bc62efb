// The transformed IR follows as one types. Only what the open tab shows is asked for.
//
// `state.live` has the `request` that was last answered and, by what was emitted, its `answers`.

import { RETRY_MS, attempt } from "./api.js";
import { isBusy } from "./jobs.js";
import { currentReading } from "./reading.js";
import { programFile, transformRequest } from "./requests.js";
import { state, update, watch } from "./state.js";

const PAUSE_MS = 300;
const EMIT = { steps: ["steps"], outline: ["outline"], code: ["llvm", "asm"] };
const NEEDS = { steps: "steps", llvm: "code", asm: "code" };

let asked;
let timer;
let pending;
let known = {};

export const need = () => (state.tab === "steps" && state.showsOutline ? "outline" : (NEEDS[state.tab] ?? "plain"));

export const liveRequest = () => ({ ...transformRequest(state.draft), emit: EMIT[need()] });

function currentRequest() {
  if (known.draft !== state.draft) known = { draft: state.draft, text: JSON.stringify(transformRequest(state.draft)) };
  return known.text + state.key;
}

/** For the open tab: a `result` or a `problem`, which may be of an earlier draft. */
export function lastAnswer() {
  const { answers } = state.live;
  return answers[need()] ?? (need() === "plain" ? Object.values(answers).find((it) => it.result) : undefined);
}

/** The same, if it is of this draft. */
export const currentAnswer = () => (state.live.request === currentRequest() ? lastAnswer() : undefined);

/** A model is not imported or scheduled twice at once: the later request finds it in the cache. */
function mustWait() {
  const { draft, intake, jobs } = state;
  const isRunning = isBusy(jobs.run) && jobs.run.draft === draft;
  return Boolean(programFile(draft) && (intake?.file || isRunning || !currentReading()));
}

async function ask() {
  const { signal } = (pending = new AbortController());
  const [request, kind] = [currentRequest(), need()];
  const answer = await attempt("v1/transform", liveRequest(), signal);
  if (signal.aborted) return;
  const earlier = state.live.request === request ? state.live.answers : {};
  update({ live: { request, answers: { ...earlier, [kind]: answer } } });
  if (answer.problem?.isPassing) timer = setTimeout(ask, RETRY_MS);
}

watch(
  () => [currentRequest(), mustWait(), need()],
  (request, waits) => {
    pending?.abort();
    clearTimeout(timer);
    const isTyping = asked !== undefined && asked !== request;
    asked = request;
    const answer = currentAnswer();
    if (!waits && (!answer || answer.problem?.isPassing)) timer = setTimeout(ask, isTyping ? PAUSE_MS : 0);
  },
);
