// The tabs that follow the typing: the IR, the steps, the strategy as run, and the machine's code.

import { EditorState } from "../../vendor/codemirror.js";
import { byId, el, message } from "../dom.js";
import { Editor } from "../editing/editor.js";
import { count, duration } from "../format.js";
import { MULTIPLY_ADD, assembly, llvm, mlir, yaml } from "../editing/languages.js";
import { currentAnswer, need } from "../live.js";
import { watch } from "../state.js";
import { adopt } from "../workspace.js";
import { numbered, showSteps } from "./steps.js";

const views = {
  ir: new Editor(byId("view-ir"), "Transformed IR", mlir),
  strategy: new Editor(byId("view-ran"), "Strategy as run", yaml),
  llvm: new Editor(byId("view-llvm"), "LLVM IR", llvm),
  asm: new Editor(byId("view-asm"), "Assembly", [assembly, EditorState.tabSize.of(8)]),
};

/** Without a result the earlier one stays, greyed out, so that the view keeps its place. */
function show(answer, kind) {
  const { result, problem, seconds } = answer ?? {};
  const waiting = kind === "code" ? "Compiling…" : "Transforming…";
  const failure = "Not transformed. What is greyed out is from before your last edit";
  const done = result && `${count(result.steps.length, "step")} in ${duration(seconds)}`;
  byId("status").textContent = done ?? (problem ? failure : waiting);
  byId("output").classList.toggle("behind", !result);
  byId("adopt-ran").disabled = !result;
  if (result) showResult(result);
}

function showResult(result) {
  for (const [field, view] of Object.entries(views)) view.text = result[field] ?? "";
  // The argument checks come first, but the reader is after the inner loop.
  const hotLine = result.asm?.split("\n").findIndex((line) => MULTIPLY_ADD.test(line));
  if (hotLine > 0) views.asm.scrollTo(hotLine, "center");
  showSteps(result);
  const title = ({ kernel, number, step }) => `${kernel ? `${kernel}, ` : ""}step ${number} (${step})`;
  const ofSteps = numbered(result.steps).flatMap((it) => it.remarks.map((text) => `${title(it)}: ${text}`));
  const remarks = [...result.remarks, ...ofSteps];
  byId("remarks").replaceChildren(...remarks.map((text) => el("li", {}, message(text))));
}

watch(() => [currentAnswer(), need()], show);
byId("adopt-ran").addEventListener("click", () => adopt(currentAnswer().result.strategy));
