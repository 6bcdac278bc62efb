// Completes a strategy's keys and values, in block style and in brackets.

import * as cm from "../../vendor/codemirror.js";
import { isScript } from "../scripts.js";
import { isInBrackets, nesting } from "./nesting.js";
import { keysAt, valuesAt } from "./vocabulary.js";

const WORD = /[\w./$-]*$/;

function optionsAfter(before) {
  const { levels, last } = nesting(before);
  if (last === "value" || last === "prose") return [];
  const path = levels.map((level) => level.key).filter((key) => key !== undefined);
  const inner = levels.at(-1);
  const isKeyDue = isInBrackets(inner) ? inner.key === undefined : last === undefined;
  if (isKeyDue) return keysAt(path);
  const values = valuesAt(path);
  if (last !== "dash") return values;
  // A step that needs no keys may stand alone.
  const standsAlone = ({ label }) => values.some((it) => it.label === label);
  const steps = keysAt(path).map((step) => (standsAlone(step) ? { ...step, apply: step.label } : step));
  return steps.length ? steps : values;
}

/** Enter after a whole word is meant as a new line, so the list must not take it. */
function leaveWholeWord(view) {
  const { head } = view.state.selection.main;
  const [typed] = view.state.sliceDoc(view.state.doc.lineAt(head).from, head).match(WORD);
  if (cm.selectedCompletion(view.state)?.label === typed) cm.closeCompletion(view);
  return false;
}

function complete(context) {
  if (isScript(context.state.sliceDoc())) return null;
  const word = context.matchBefore(WORD);
  if (!/^[A-Za-z_/]/.test(word.text) && (word.text || !context.explicit)) return null;
  return { from: word.from, options: optionsAfter(context.state.sliceDoc(0, word.from)) };
}

const KEYS = [
  { key: "Enter", run: leaveWholeWord },
  { key: "Tab", run: cm.acceptCompletion },
];

export const completion = [
  cm.Prec.highest(cm.keymap.of(KEYS)),
  cm.autocompletion({ override: [complete], icons: false, interactionDelay: 0 }),
];
