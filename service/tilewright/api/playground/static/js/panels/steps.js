// Steps through the strategy: what each step changed in the IR or in its outline, and its remarks.

import { difference } from "../difference.js";
import { byId, el, markSelected, message, selectable } from "../dom.js";
import { Editor } from "../editing/editor.js";
import { mlir } from "../editing/languages.js";
import { count } from "../format.js";
import { state, update, watch } from "../state.js";
import { editors } from "../workspace.js";

// Nearly every step changes these, above the ops that it is about.
const PREAMBLE = /^#|= (arith\.constant|ub\.poison) /;
const CONTEXT_LINES = 4;

const view = new Editor(byId("view-diff"), "What the step changed", mlir, { numbered: false });
const choices = [...byId("step-views").querySelectorAll("input")];
// The input, then each step's report, with its `text`.
let stages = [];
let wanted = 1;

/** Each with its `number`, which starts anew in each kernel. `kernel` stays only if there are several. */
export function numbered(steps) {
  const hasSeveral = steps.some((step) => step.kernel !== steps[0].kernel);
  let number = 0;
  return steps.map((step, i) => {
    number = step.kernel === steps[i - 1]?.kernel ? number + 1 : 1;
    return { ...step, number, kernel: hasSeveral ? step.kernel : undefined };
  });
}

export function showSteps(result) {
  const input = { step: "input", ir: result.input_ir, outline: result.input_outline, remarks: result.remarks };
  const all = [input, ...numbered(result.steps)].map((stage) => ({ ...stage, text: stage.ir ?? stage.outline }));
  stages = all[0].text === undefined ? [] : all;
  byId("step-list").replaceChildren(...stages.map(option));
  if (stages.length) showStage();
  else clear();
}

function clear() {
  view.text = "";
  for (const id of ["step-summary", "step-remarks"]) byId(id).replaceChildren();
  editors.strategy.markLines([]);
}

const startsKernel = (stage) => stage.kernel && stage.number === 1;

function option(stage) {
  return el(
    "div",
    { role: "option" },
    startsKernel(stage) && el("strong", { class: "clipped", title: stage.kernel }, stage.kernel),
    el("span", { class: "position" }, stage.number && String(stage.number)),
    el("span", { class: "spacer clipped", title: stage.step }, stage.step.replace(/^transform\.(structured\.)?/, "")),
    stage.remarks.length && el("span", { class: "noted" }, count(stage.remarks.length, "remark")),
    stage.number && el("span", { class: "quiet" }, count(stage.applied, "op")),
  );
}

function showStage() {
  const index = Math.min(wanted, stages.length - 1);
  const stage = stages[index];
  // What comes before a kernel's first step in the list is another kernel.
  const before = index && !startsKernel(stage) ? stages[index - 1] : stage;
  const lines = difference(before.text, stage.text);
  markSelected(byId("step-list"), index);
  view.text = lines.map((line) => line.text).join("\n");
  view.markLines(lines.flatMap(({ change }, i) => (change ? [[i + 1, `line-${change}`]] : [])));
  const firstChange = lines.findIndex(({ text, change }) => change && !PREAMBLE.test(text));
  view.scrollTo(Math.max(firstChange - CONTEXT_LINES, 0) + 1, "start");
  byId("step-summary").replaceChildren(...(index ? summary(stage, lines) : ["The program as it was read"]));
  byId("step-remarks").replaceChildren(...stage.remarks.map((text) => el("li", {}, message(text))));
  const isPointed = stage.line && state.tab === "steps";
  editors.strategy.markLines(isPointed ? [[stage.line, "line-current"]] : []);
  if (isPointed) editors.strategy.scrollTo(stage.line, "nearest");
}

function summary(stage, lines) {
  const total = (change) => lines.filter((line) => line.change === change).length;
  const changes = [
    el("span", { class: "good" }, `+${total("added")}`),
    el("span", { class: "bad" }, `−${total("removed")}`),
  ];
  const unchanged = startsKernel(stage) ? "The kernel after its first step." : "It reads the same.";
  return [
    el("strong", {}, `Step ${stage.number}: ${stage.step}`),
    el("span", { class: "quiet" }, `matched ${count(stage.matched, "op")}, applied to ${stage.applied}`),
    ...(lines.some((line) => line.change) ? changes : [unchanged]),
  ];
}

selectable(byId("step-list"), (index) => {
  wanted = index;
  showStage();
});
byId("step-views").addEventListener("change", ({ target }) => update({ showsOutline: target.value === "outline" }));
watch(
  ({ showsOutline }) => [showsOutline],
  (showsOutline) => choices.forEach((choice) => (choice.checked = (choice.value === "outline") === showsOutline)),
);
