// What the user has entered, and the requests that it makes.

import { placeholder } from "../vendor/codemirror.js";
import { Problem } from "./api.js";
import { completion } from "./completion.js";
import { byId, toast } from "./dom.js";
import { Editor } from "./editor.js";
import { mlir, yaml } from "./languages.js";
import { setParameters, showParameters, typedParameters } from "./parameters.js";

const FIELDS = ["threads", "entry", "inputs"];
const listeners = [];

export const editors = {
  ir: new Editor(byId("ir"), "Program", mlir, { onChange: changed }),
  strategy: new Editor(byId("strategy"), "Strategy", yaml, {
    onChange: changed,
    extensions: [completion, placeholder("Empty: auto picks the steps.")],
  }),
};

byId("settings").addEventListener("input", changed);

export const onEdit = (listener) => listeners.push(listener);

function changed() {
  showParameters(editors.ir.text, editors.strategy.text);
  listeners.forEach((listener) => listener());
}

export function snapshot() {
  const fields = Object.fromEntries(FIELDS.map((id) => [id, byId(id).value.trim()]));
  return { ir: editors.ir.text, strategy: editors.strategy.text, params: typedParameters(), ...fields };
}

export function restore(state) {
  setParameters(state.params ?? {});
  for (const id of FIELDS) byId(id).value = state[id] ?? "";
  editors.ir.text = String(state.ir ?? "");
  editors.strategy.text = String(state.strategy ?? "");
  changed();
}

export function adopt(strategy) {
  editors.strategy.text = strategy;
  toast("The strategy is in the editor. Ctrl-Z there undoes it.");
}

export function transformRequest() {
  const { ir, strategy, params, threads, entry } = snapshot();
  return {
    ir,
    strategy: strategy.trim() ? strategy : "auto",
    params: Object.fromEntries(Object.entries(params).map(([name, it]) => [name, scalar(it)])),
    threads: threads ? scalar(threads) : undefined,
    entry: entry || undefined,
  };
}

export function runRequest() {
  const { inputs } = snapshot();
  try {
    return { ...transformRequest(), inputs: inputs ? JSON.parse(inputs) : undefined };
  } catch (error) {
    throw new Problem({ detail: `\`inputs\` is not JSON: ${error.message}` });
  }
}

/** A number or a boolean if it reads as one. A number keeps its spelling: `1.0` is no `1`. */
export function scalar(text) {
  const isLiteral = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/.test(text);
  return isLiteral ? JSON.rawJSON(text) : text;
}
