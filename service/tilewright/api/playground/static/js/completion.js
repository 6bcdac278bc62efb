// Completes the names of steps and their keys, from the strategy's JSON Schema.

import { autocompletion } from "../vendor/codemirror.js";

const keysOfStep = new Map();
const steps = [];

export function learnSchema({ $defs: definitions }) {
  steps.length = 0;
  for (const [name, form] of Object.entries(definitions.Step.anyOf[1].properties)) {
    const model = definitions[(form.anyOf?.[0] ?? form).$ref.split("/").at(-1)];
    steps.push({ label: name, info: model.description });
    const keys = Object.entries(model.properties);
    keysOfStep.set(name, keys.map(([label, key]) => ({ label, apply: `${label}: `, info: key.description })));
  }
}

function complete(context) {
  const word = context.matchBefore(/\w*/);
  if (!word.text && !context.explicit) return null;
  const before = context.state.sliceDoc(context.state.doc.lineAt(word.from).from, word.from);
  if (/^\s*- +$/.test(before)) return { from: word.from, options: steps };
  const [, step, keys] = before.match(/^\s*- +(\w+): *\{(.*,)? *$/) ?? [];
  const isNested = /[[{]/.test((keys ?? "").replace(/\[[^[\]]*\]/g, "").replace(/\{[^{}]*\}/g, ""));
  return keysOfStep.has(step) && !isNested ? { from: word.from, options: keysOfStep.get(step) } : null;
}

export const completion = autocompletion({ override: [complete], icons: false });
