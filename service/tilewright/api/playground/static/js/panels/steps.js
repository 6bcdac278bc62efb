// Steps through the strategy: what each step changed, and its remarks.

import { difference } from "../difference.js";
import { byId, el, markSelected, message, selectable } from "../dom.js";
import { Editor } from "../editing/editor.js";
import { count } from "../format.js";
import { mlir } from "../editing/languages.js";
import { state } from "../state.js";
import { editors } from "../workspace.js";

// Nearly every step changes these, above the ops that it is about.
const PREAMBLE = /^#|= (arith\.constant|ub\.poison) /;
const CONTEXT_LINES = 4;

const view = new Editor(byId("view-diff"), "What the step changed", mlir, { numbered: false });
// The input, then each step's report.
let stages = [];
let wanted = 1;

export function showSteps(result) {
  stages = result.input_ir ? [{ step: "input", ir: result.input_ir, remarks: result.remarks }, ...result.steps] : [];
  byId("step-list").replaceChildren(...stages.map(option));
  if (stages.length) showStage();
  else clear();
}

function clear() {
  view.text = "";
  for (const id of ["step-summary", "step-remarks"]) byId(id).replaceChildren();
  editors.strategy.markLines([]);
}

function option(stage, index) {
  return el(
    "div",
    { role: "option" },
    el("span", { class: "position" }, index ? String(index) : ""),
    el("span", { class: "spacer" }, stage.step),
    stage.remarks.length && el("span", { class: "noted" }, count(stage.remarks.length, "remark")),
    index && el("span", { class: "quiet" }, count(stage.applied, "op")),
  );
}

function showStage() {
  const index = Math.min(wanted, stages.length - 1);
  const stage = stages[index];
  const lines = difference(stages[Math.max(index - 1, 0)].ir, stage.ir);
  markSelected(byId("step-list"), index);
  view.text = lines.map((line) => line.text).join("\n");
  view.markLines(lines.flatMap(({ change }, i) => (change ? [[i + 1, `line-${change}`]] : [])));
  const firstChange = lines.findIndex(({ text, change }) => change && !PREAMBLE.test(text));
  view.scrollTo(Math.max(firstChange - CONTEXT_LINES, 0) + 1, "start");
  byId("step-summary").replaceChildren(...(index ? summary(stage, index, lines) : ["The program as it was read"]));
  byId("step-remarks").replaceChildren(...stage.remarks.map((text) => el("li", {}, message(text))));
  const isPointed = stage.line && state.tab === "steps";
  editors.strategy.markLines(isPointed ? [[stage.line, "line-current"]] : []);
  if (isPointed) editors.strategy.scrollTo(stage.line, "nearest");
}

function summary(stage, index, lines) {
  const total = (change) => lines.filter((line) => line.change === change).length;
  const changes = [
    el("span", { class: "good" }, `+${total("added")}`),
    el("span", { class: "bad" }, `−${total("removed")}`),
  ];
  return [
    el("strong", {}, `Step ${index}: ${stage.step}`),
    el("span", { class: "quiet" }, `matched ${count(stage.matched, "op")}, applied to ${stage.applied}`),
    ...(lines.some((line) => line.change) ? changes : ["The IR reads the same."]),
  ];
}

selectable(byId("step-list"), (index) => {
  wanted = index;
  showStage();
});
