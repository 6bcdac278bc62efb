// Whom Compare races the editor's strategy against: library strategies, and versions that were pinned.

import { byId, el } from "../dom.js";
import { assignments } from "../format.js";
import { currentAnswer } from "../live.js";
import { givenStrategy, isUnderScript, ownParams } from "../requests.js";
import { state, update, watch } from "../state.js";

const OURS = "editor";

const fromLibrary = ({ name, yaml }) => ({ name, strategy: yaml, params: {} });

/** A contestant cannot go without a strategy, so the script in the program's own text is spelled out. */
function ourStrategy(draft) {
  const isInProgram = !givenStrategy(draft.strategy) && isUnderScript(draft);
  return (isInProgram && currentAnswer()?.result?.strategy) || draft.strategy;
}

/** Each as {name, strategy, params}, with only the values that are its own. */
export function contestants() {
  const { draft, library, pins, chosen } = state;
  const rivals = [...library.map(fromLibrary), ...pins].filter(({ name }) => chosen.includes(name));
  const ours = { ...draft, name: OURS, strategy: ourStrategy(draft) };
  return [ours, ...rivals].map((it) => ({ name: it.name, strategy: it.strategy, params: ownParams(it, draft) }));
}

function pin() {
  const { draft, pins, chosen } = state;
  const name = `pinned ${Math.max(0, ...pins.map((it) => Number(it.name.split(" ")[1]) || 0)) + 1}`;
  const version = { name, strategy: ourStrategy(draft), params: ownParams(draft, draft) };
  update({ pins: [...pins, version], chosen: [...chosen, name] });
}

const others = (name) => state.chosen.filter((it) => it !== name);

const unpin = (name) => update({ pins: state.pins.filter((it) => it.name !== name), chosen: others(name) });

function chip({ name, strategy, params }, isPin) {
  const choose = ({ target }) => update({ chosen: target.checked ? [...others(name), name] : others(name) });
  const box = el("input", { type: "checkbox", name, onchange: choose });
  const values = assignments(params);
  const label = el("label", { title: strategy }, box, name, values && el("code", { class: "quiet" }, values));
  const remove = isPin && el("button", { "aria-label": `Remove ${name}`, onclick: () => unpin(name) }, "×");
  return el("span", { class: "chip rival" }, label, remove);
}

watch(
  ({ library, pins }) => [library, pins],
  (library, pins) => {
    byId("rivals").replaceChildren(...library.map((it) => chip(fromLibrary(it))), ...pins.map((it) => chip(it, true)));
  },
);
watch(
  ({ chosen, library, pins }) => [chosen, library, pins],
  (chosen) => {
    for (const box of byId("rivals").querySelectorAll("input")) box.checked = chosen.includes(box.name);
  },
);
byId("pin").addEventListener("click", pin);
