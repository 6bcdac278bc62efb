// The editors and the fields, tied to the draft in both directions.

import { placeholder } from "../vendor/codemirror.js";
import { completion } from "./editing/completion.js";
import { byId, toast } from "./dom.js";
import { Editor } from "./editing/editor.js";
import { indentation } from "./editing/indentation.js";
import { goTo } from "./history.js";
import { mlir, yaml } from "./editing/languages.js";
import "./parameters.js";
import { only, programNames } from "./requests.js";
import { isScript } from "./scripts.js";
import { editDraft, state, watch } from "./state.js";

const FIELDS = ["threads", "entry", "inputs"];
const STRATEGY_LANGUAGES = { yaml: [yaml, indentation], script: mlir };
// The strategies on both sides of each adoption, so that undo and redo bring their fields along.
const adoptions = [];

export const editors = {
  ir: new Editor(byId("ir"), "Program", mlir, { onChange: (ir) => editDraft({ ir }) }),
  strategy: new Editor(byId("strategy"), "Strategy", STRATEGY_LANGUAGES.yaml, {
    onChange: editStrategy,
    extensions: [completion, placeholder("Empty: auto picks the steps. Write YAML, or paste a transform script.")],
  }),
};

const withProgramValues = (params) => ({ ...params, ...only(state.draft.params, programNames(state.draft)) });

function editStrategy(strategy, isFromHistory) {
  const crosses = (sides) => sides.some((it) => it.strategy === state.draft.strategy);
  const sides = isFromHistory ? adoptions.filter(crosses).flat() : [];
  const side = sides.findLast((it) => it.strategy === strategy);
  editDraft({ strategy, params: side ? withProgramValues(side.params) : state.draft.params });
}

/** The strategy comes with its own values. Of the old fields, only the program's stay. */
export function adopt(strategy, params = {}) {
  const draft = { ...state.draft, strategy, params: withProgramValues(params) };
  adoptions.push([state.draft, draft]);
  goTo(draft);
  // A menu that is being stepped through with the arrow keys keeps the focus.
  if (!document.activeElement.matches("select")) editors.strategy.view.focus();
  toast("The strategy is in the editor. Ctrl-Z or Back undoes it.");
}

for (const id of FIELDS) byId(id).addEventListener("input", ({ target }) => editDraft({ [id]: target.value }));
byId("verify").addEventListener("change", ({ target }) => editDraft({ isTrusted: !target.checked }));

// The browser's own undo would go to whichever editor was typed in last.
addEventListener("keydown", (event) => {
  const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (!isUndo || event.target.closest("input, textarea, #sources .editor")) return;
  event.preventDefault();
  editors.strategy.undo();
});

function show(draft) {
  for (const [name, editor] of Object.entries(editors)) editor.text = draft[name];
  for (const id of FIELDS) byId(id).value = draft[id];
  byId("verify").checked = !draft.isTrusted;
  // These describe the whole program.
  for (const id of ["entry", "inputs"]) byId(id).disabled = Boolean(draft.kernel);
}

function showLanguage(isInScript) {
  editors.strategy.language = STRATEGY_LANGUAGES[isInScript ? "script" : "yaml"];
  byId("strategy-kind").textContent = isInScript ? "transform script" : "YAML";
}

// Undo must not give a kernel the model's strategy, or the model a kernel's.
watch(({ draft }) => [draft.kernel], () => editors.strategy.beginWith(state.draft.strategy));
watch(({ draft }) => [draft], show);
watch(({ draft }) => [isScript(draft.strategy)], showLanguage);
