// The transformed IR follows as one types. Only what the open tab shows is asked for.
//
// `state.live` has the `request` that was last answered and, by what was emitted, its `answers`.

import { RETRY_MS, call } from "./api.js";
import { transformRequest } from "./requests.js";
import { state, update, watch } from "./state.js";

const PAUSE_MS = 300;
const EMIT = { steps: ["steps"], code: ["llvm", "asm"] };
const NEEDS = { steps: "steps", llvm: "code", asm: "code" };

let asked;
let timer;
let pending;
let known = {};

export const need = () => NEEDS[state.tab] ?? "plain";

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

async function ask() {
  const { signal } = (pending = new AbortController());
  const [request, kind, start] = [currentRequest(), need(), performance.now()];
  const answer = await call("POST", "v1/transform", { body: JSON.stringify(liveRequest()), signal }).then(
    (result) => ({ result, seconds: (performance.now() - start) / 1000 }),
    (problem) => ({ problem }),
  );
  if (signal.aborted) return;
  const earlier = state.live.request === request ? state.live.answers : {};
  update({ live: { request, answers: { ...earlier, [kind]: answer } } });
  if (answer.problem?.isPassing) timer = setTimeout(ask, RETRY_MS);
}

watch(
  () => [currentRequest(), need()],
  (request) => {
    pending?.abort();
    clearTimeout(timer);
    const isTyping = asked !== undefined && asked !== request;
    asked = request;
    const answer = currentAnswer();
    if (!answer || answer.problem?.isPassing) timer = setTimeout(ask, isTyping ? PAUSE_MS : 0);
  },
);
