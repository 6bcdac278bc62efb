// Run: the verification, the time against the baselines, the roofline and the advice.

import { bar } from "../charts.js";
import { byId, el, message, section } from "../dom.js";
import { count, duration, number } from "../format.js";
import { runRequest } from "../requests.js";
import { state } from "../state.js";
import { editors } from "../workspace.js";
import { JobPanel } from "./job.js";
import { roofline } from "./roofline.js";

const NAMES = { numpy: "NumPy" };
// Two compilations of one kernel differ by about this much.
const NOISE = 0.02;

export const runPanel = new JobPanel({
  tab: "run",
  button: byId("run"),
  route: "v1/compile",
  request: () => runRequest(state.draft),
  report,
});

function report({ verification, benchmark, advice, stdout, machine }) {
  const baselines = Object.entries(benchmark?.speedup ?? {}).filter(([, speedup]) => speedup);
  baselines.sort(([, a], [, b]) => a - b);
  const runners = [
    { name: "this kernel", speed: 1, seconds: benchmark?.median_s },
    ...baselines.map(([name, speedup]) => ({
      name: NAMES[name] ?? name,
      speed: 1 / speedup,
      seconds: speedup * (name === "numpy" ? benchmark.from_python_s : benchmark.median_s),
    })),
  ];
  const facts = el(
    "div",
    { class: "stack" },
    verdict(verification),
    benchmark && figures(benchmark),
    baselines.length && section("Speed against the baselines", bars(runners), fromPython(benchmark)),
    advice.length && section("Advice", el("ul", { class: "advice" }, advice.map(adviceItem))),
    stdout && section("The program printed", el("pre", {}, stdout)),
  );
  const title = `Roofline of ${machine.cpu}, ${count(machine.threads, "thread")}`;
  return el("div", { class: "columns" }, facts, benchmark && section(title, roofline(benchmark, runners)));
}

function verdict({ status, reference, max_abs_error: error, reason }) {
  const against = NAMES[reference] ?? `the ${reference} kernel`;
  const words =
    status === "passed"
      ? [el("strong", {}, "✓ Verified"), ` against ${against}; largest error ${error ? error.toExponential(1) : 0}. `]
      : [el("strong", {}, "Not verified"), ". "];
  return el("div", { class: `verdict ${status}` }, words, reason && message(reason));
}

function figures(benchmark) {
  const { median_s: median, ci95_s: interval, gflops, gbytes_per_s: traffic, peak_fraction: share } = benchmark;
  const { peak_gflops: peak, peak_gbytes_per_s: bandwidth } = benchmark;
  const figure = (value, label, title) =>
    el("div", { class: "figure", title }, el("strong", {}, value), el("span", { class: "quiet" }, label));
  const isArithmetic = peak && gflops / peak >= traffic / bandwidth;
  const nearer = isArithmetic ? `${number(peak)} GFLOP/s peak` : `${number(bandwidth)} GB/s peak`;
  return el(
    "div",
    { class: "figures" },
    figure(duration(median), "median time", `95% interval: ${interval.map((it) => duration(it)).join(" to ")}`),
    gflops && figure(number(gflops), "GFLOP/s", "The program's operations as written, one each, on integers too"),
    traffic && figure(number(traffic), "GB/s", "What it touches of the arguments, and the results, each once"),
    share && figure(`${Math.round(100 * share)}%`, `of the ${nearer}`, "The nearer of the two peaks measured in this run"),
  );
}

function bars(runners) {
  const fastest = Math.max(...runners.map((runner) => runner.speed));
  const rows = runners.map(({ name, speed, seconds }, index) =>
    el(
      "tr",
      {},
      el("td", { class: "tight" }, name),
      el("td", {}, bar(speed / fastest, index === 0)),
      el("td", { class: "tight" }, duration(seconds)),
      el("td", { class: "tight quiet" }, index && relation(speed)),
    ),
  );
  return el("table", { class: "baselines" }, rows);
}

function relation(speed) {
  const factor = Math.max(speed, 1 / speed);
  return factor <= 1 + NOISE ? "about the same" : `${number(factor)}× ${speed < 1 ? "slower" : "faster"}`;
}

function fromPython({ from_python_s: called, median_s: median }) {
  if (!called || called <= median * (1 + NOISE)) return null;
  const words = `NumPy is called from Python, so it is held against this kernel called from Python: ${duration(called)}.`;
  return el("p", { class: "quiet note" }, words);
}

function adviceItem({ message: text, line }) {
  const goToLine = (event) => {
    event.preventDefault();
    editors.ir.goTo(line);
  };
  return el("li", {}, message(text), " ", line && el("a", { href: "#", onclick: goToLine }, `line ${line}`));
}
