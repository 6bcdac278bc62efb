// Writes the strategy in its other form: steps as a transform script, or a script as steps.
//
// `state.conversion` has the `draft` that it concerns, and then a `problem` or the `remarks`.

import { attempt } from "./api.js";
import { declaredValues } from "./declarations.js";
import { byId, el, message } from "./dom.js";
import { convertRequest, isUnderScript, only, programNames } from "./requests.js";
import { state, update, watch } from "./state.js";
import { adopt } from "./workspace.js";

async function convert() {
  const { draft } = state;
  update({ conversion: { draft, isPending: true } });
  const { result, problem } = await attempt("v1/strategies/convert", convertRequest(draft));
  if (state.draft !== draft) return;
  // A script has no `params`, so the program's sizes move to their fields.
  if (result) adopt(result.strategy, only(Object.fromEntries(declaredValues(draft.strategy)), programNames(draft)));
  update({ conversion: { draft: state.draft, problem, remarks: result?.remarks } });
}

export const currentConversion = () => (state.conversion?.draft === state.draft ? state.conversion : undefined);

function show(isInScript, conversion) {
  byId("convert").textContent = isInScript ? "To YAML" : "To script";
  byId("convert").disabled = Boolean(conversion?.isPending);
  byId("conversion-remarks").replaceChildren(...(conversion?.remarks ?? []).map((text) => el("li", {}, message(text))));
}

watch(({ draft }) => [isUnderScript(draft), currentConversion()], show);
byId("convert").addEventListener("click", convert);
