// The transformed IR follows as one types. Only what the open tab shows is asked for.

import { EditorState } from "../vendor/codemirror.js";
import { call } from "./api.js";
import { byId, el, message } from "./dom.js";
import { Editor } from "./editor.js";
import { count, duration } from "./format.js";
import { MULTIPLY_ADD, assembly, llvm, mlir, yaml } from "./languages.js";
import { showSteps } from "./panels/steps.js";
import { clearProblem, showProblem } from "./problems.js";
import { currentTab, onTab } from "./tabs.js";
import { adopt, onEdit, transformRequest } from "./workspace.js";

const PAUSE_MS = 300;
const EMIT = { steps: ["steps"], llvm: ["llvm", "asm"], asm: ["llvm", "asm"] };

const views = {
  ir: new Editor(byId("view-ir"), "Transformed IR", mlir),
  strategy: new Editor(byId("view-ran"), "Strategy as run", yaml),
  llvm: new Editor(byId("view-llvm"), "LLVM IR", llvm),
  asm: new Editor(byId("view-asm"), "Assembly", [assembly, EditorState.tabSize.of(8)]),
};
const emitted = new Set();
let isCurrent = false;
let timer;
let pending;

export const liveRequest = () => ({ ...transformRequest(), emit: EMIT[currentTab()] });

/** Drops what is shown or on its way, and asks again after a pause in the typing. */
export function refreshSoon() {
  pending?.abort();
  isCurrent = false;
  emitted.clear();
  setStatus("Transforming…", true);
  clearTimeout(timer);
  timer = setTimeout(refresh, PAUSE_MS);
}

async function refresh() {
  clearTimeout(timer);
  pending?.abort();
  const { signal } = (pending = new AbortController());
  const body = liveRequest();
  const start = performance.now();
  setStatus(body.emit?.includes("asm") ? "Compiling…" : "Transforming…", true);
  try {
    const result = await call("POST", "v1/transform", { body, signal });
    if (signal.aborted) return;
    if (!isCurrent) clearProblem();
    isCurrent = true;
    body.emit?.forEach((name) => emitted.add(name));
    show(result);
    const took = duration((performance.now() - start) / 1000);
    setStatus(`${count(result.steps.length, "step")} in ${took}`, false);
  } catch (problem) {
    if (signal.aborted) return;
    isCurrent = false;
    setStatus("Not transformed", true);
    showProblem(problem);
  }
}

function show(result) {
  for (const [field, view] of Object.entries(views)) view.text = result[field] ?? view.text;
  // The argument checks come first, but the reader is after the inner loop.
  const hotLine = result.asm?.split("\n").findIndex((line) => MULTIPLY_ADD.test(line));
  if (hotLine > 0) views.asm.scrollTo(hotLine, "center");
  if (result.input_ir) showSteps(result);
  const ofSteps = result.steps.flatMap((it, i) => it.remarks.map((text) => `step ${i + 1} (${it.step}): ${text}`));
  const remarks = [...result.remarks, ...ofSteps];
  byId("remarks").replaceChildren(...remarks.map((text) => el("li", {}, message(text))));
}

function setStatus(text, isBehind) {
  byId("status").textContent = text;
  byId("output").classList.toggle("behind", isBehind);
}

onEdit(refreshSoon);
onTab(() => {
  const isMissing = EMIT[currentTab()]?.some((name) => !emitted.has(name));
  if (isMissing || (isCurrent && byId("output").classList.contains("behind"))) refresh();
});
byId("adopt-ran").addEventListener("click", () => views.strategy.text && adopt(views.strategy.text));
