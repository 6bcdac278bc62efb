// Run: the report on one kernel, or on a model and its kernels.

import { byId, el, message, note, section } from "../dom.js";
import { count } from "../format.js";
import { openKernel, putBack } from "../kernels.js";
import { isReadByServer } from "../reading.js";
import { compareRequest, isSameProgram, runRequest } from "../requests.js";
import { state } from "../state.js";
import { isTimed } from "../targets.js";
import { BEFORE, NOW, change, rowOf } from "./change.js";
import { adviceList, baselines, figures, runnersOf, verdict } from "./figures.js";
import { JobPanel, noResult } from "./job.js";
import { describeLaunch, kernelBars, kernelRoofline, ranked } from "./profile.js";
import { roofline } from "./roofline.js";

export const runPanel = new JobPanel({
  tab: "run",
  button: byId("run"),
  route: "v1/compile",
  request: () => runRequest(state.draft),
  canAct: isSameProgram,
  report,
});

/** Two runs apart differ by the machine's mood, so the model races its earlier self. */
async function putBackAndTime() {
  const { kernel } = state.draft;
  const before = await putBack();
  if (!before) return;
  if (!isTimed(state.draft)) return runPanel.start();
  const contestants = [{ ...state.draft, name: NOW }, { ...before, name: BEFORE }];
  runPanel.start({ route: "v1/compare", request: () => compareRequest(state.draft, contestants), facts: { kernel, before } });
}

byId("put-back").addEventListener("click", putBackAndTime);

function report(outcome, job) {
  const { result, error } = job.before ? rowOf(outcome.results, NOW) : { result: outcome };
  if (error) return noResult(error.detail);
  const isCut = !job.draft.kernel && /^kernels:/m.test(result.strategy);
  const head = [
    job.before && change(outcome.results, job),
    verdict(result.verification),
    result.benchmark && figures(result.benchmark),
    !result.benchmark && result.remarks.map((text) => el("div", { class: "quiet" }, message(text))),
  ];
  const runners = runnersOf(result.benchmark, isCut ? "this model" : "this kernel");
  const foot = [
    runners.length > 1 && section("Speed against the baselines", baselines(runners, result.benchmark)),
    result.advice.length && section("Advice", adviceList(result.advice, !isReadByServer(job.draft))),
    result.stdout && section("The program printed", el("pre", {}, result.stdout)),
  ];
  return isCut ? modelReport(result, head, foot) : kernelReport(result, head, foot, runners);
}

const stack = (...parts) => el("div", { class: "stack" }, parts);

const rooflineTitle = ({ cpu, threads }) => `Roofline of ${cpu}, ${count(threads, "thread")}`;

function kernelReport({ benchmark, machine, kernels }, head, foot, runners) {
  const launches = kernels.flatMap((kernel) => kernel.launches ?? []);
  const onGpu = launches.length && section("Launches", launches.map((it) => note(describeLaunch(it))));
  const chart = benchmark && section(rooflineTitle(machine), roofline(benchmark, runners));
  return el("div", { class: "columns" }, stack(head, onGpu, foot), chart);
}

function modelReport({ benchmark, machine, kernels, strategy }, head, foot) {
  const open = (kernel) => {
    if (!runPanel.isActive) return;
    openKernel(kernel, strategy);
    runPanel.start();
    byId("kernel-bar").scrollIntoView({ block: "nearest" });
  };
  const slowestFirst = ranked(kernels);
  const title = [count(kernels.length, "kernel"), " ", el("span", { class: "quiet aside" }, "Click one to edit or tune it")];
  const bars = section(title, kernelBars(slowestFirst, benchmark, open));
  const chart = benchmark && section(rooflineTitle(machine), kernelRoofline(slowestFirst, benchmark, open));
  return stack(el("div", { class: "summary" }, head), el("div", { class: "columns" }, bars, stack(chart, foot)));
}
