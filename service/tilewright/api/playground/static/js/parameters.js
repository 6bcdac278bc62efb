// A field for each parameter that the two texts mention.

import { declaredValues } from "./declarations.js";
import { byId, el } from "./dom.js";
import { parameterNames, programNames } from "./requests.js";
import { editDraft, state, watch } from "./state.js";

let shown;

// The draft keeps a value whose field is gone, so that a name that is being retyped does not lose it.
function showFields(draft) {
  const declared = declaredValues(draft.strategy);
  const fields = parameterNames(draft).map((name) => [name, declared.get(name) ?? ""]);
  if (JSON.stringify(fields) !== shown) byId("params").replaceChildren(...fields.map(field));
  shown = JSON.stringify(fields);
  const values = new Map(Object.entries(draft.params));
  // With other sizes, the program would have other kernels.
  const fixed = draft.kernel ? programNames(draft) : [];
  for (const input of byId("params").querySelectorAll("input")) {
    input.value = values.get(input.name) ?? "";
    input.disabled = fixed.includes(input.name);
  }
}

function field([name, placeholder]) {
  const input = el("input", {
    name,
    placeholder,
    autocomplete: "off",
    size: Math.max(4, placeholder.length),
    oninput: () => editDraft({ params: { ...state.draft.params, [name]: input.value } }),
  });
  return el("label", { class: "field" }, el("span", {}, name), input);
}

watch(({ draft }) => [draft], showFields);
