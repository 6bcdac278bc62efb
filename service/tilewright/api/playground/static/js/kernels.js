// Opens one of a model's kernels in the editors, and puts its steps back into the model's strategy.

import { attempt } from "./api.js";
import { declaredValues, sections, withKernel } from "./declarations.js";
import { byId, toast } from "./dom.js";
import { versionOf } from "./draft.js";
import { goTo } from "./history.js";
import { currentAnswer } from "./live.js";
import { only, ownParams, programFile, programNames, scalars } from "./requests.js";
import { state, watch } from "./state.js";

const stepsOf = (report) => report.strategy.replace(/^version: 1\n/, "");

/** `report` is the kernel's, and `ran` the model's strategy, in the same result. */
export function openKernel(report, ran) {
  const { draft } = state;
  const steps = stepsOf(report);
  const written = draft.written.find((it) => it.name === report.name && it.steps === steps);
  // The program may need the values and the definitions in the model's strategy.
  const ofProgram = [Object.fromEntries(declaredValues(ran)), draft.params].map((it) => only(it, programNames(draft)));
  goTo({
    ...draft,
    kernel: report.name,
    whole: versionOf(draft),
    strategy: written?.strategy ?? sections(ran, ["ops"]) + steps,
    params: Object.assign({ ...written?.params }, ...ofProgram),
  });
}

const closed = (draft) => ({ ...draft, ...draft.whole, kernel: "", whole: null });

/** The server spells out a strategy whose text has no place for an entry, such as JSON. */
async function inBlockStyle(draft) {
  const params = scalars(ownParams(draft.whole, draft));
  const request = { strategy: draft.whole.strategy, params, target: draft.target || undefined };
  const { result, problem } = await attempt("v1/strategies/validate", request);
  if (problem) toast(`The model's strategy cannot take the kernel: ${problem.message}`);
  return result?.strategy;
}

/** The steps go in as they ran, with their values. Gives the model's strategy from before, if it worked. */
export async function putBack() {
  const { draft } = state;
  const name = draft.kernel;
  const steps = stepsOf(currentAnswer().result.kernels.find((it) => it.name === name));
  let strategy = withKernel(draft.whole.strategy, name, steps);
  if (strategy === null) {
    const spelled = await inBlockStyle(draft);
    if (!spelled || state.draft !== draft) return null;
    strategy = withKernel(spelled, name, steps);
  }
  const own = { name, steps, strategy: draft.strategy, params: ownParams(draft, draft) };
  goTo({ ...closed(draft), strategy, written: [...draft.written.filter((it) => it.name !== name), own] });
  return draft.whole;
}

function show(kernel, file, result) {
  byId("kernel-bar").hidden = !kernel;
  byId("kernel-name").textContent = kernel;
  byId("kernel-owner").textContent = `alone, from ${file?.name ?? "your program"}`;
  byId("put-back").disabled = !result;
}

watch(({ draft }) => [draft.kernel, programFile(draft), currentAnswer()?.result], show);
byId("leave-kernel").addEventListener("click", () => {
  goTo(closed(state.draft));
  toast("The model is as it was. Back returns to the kernel.");
});
