// The parts of a run's report: the verdict, the figures, the baselines and the advice.

import { bar } from "../charts.js";
import { el, message, note } from "../dom.js";
import { duration, number, percent } from "../format.js";
import { editors } from "../workspace.js";

const NAMES = { numpy: "NumPy" };
// Two compilations of one kernel differ by about this much.
const NOISE = 0.02;

/** Each as {name, speed, seconds}: ours, and then the baselines that were timed. */
export function runnersOf(benchmark, ourName) {
  const baselines = Object.entries(benchmark?.speedup ?? {}).filter(([, speedup]) => speedup);
  baselines.sort(([, a], [, b]) => a - b);
  return [
    { name: ourName, speed: 1, seconds: benchmark?.median_s },
    ...baselines.map(([name, speedup]) => ({
      name: NAMES[name] ?? name,
      speed: 1 / speedup,
      seconds: speedup * (name === "numpy" ? benchmark.from_python_s : benchmark.median_s),
    })),
  ];
}

export function verdict({ status, reference, max_abs_error: error, reason }) {
  const against = NAMES[reference] ?? `the ${reference} kernel`;
  const largest = [el("span", { class: "whole" }, `largest error ${error ? error.toExponential(1) : 0}`), ". "];
  const words =
    status === "passed"
      ? [el("strong", {}, "✓ Verified"), ` against ${against}; `, largest]
      : [el("strong", {}, "Not verified"), ". "];
  return el("div", { class: `verdict ${status}` }, words, reason && note(message(reason)));
}

export function figures(benchmark) {
  const { median_s: median, ci95_s: interval, gflops, gbytes_per_s: traffic, peak_fraction: share } = benchmark;
  const { peak_gflops: peak, peak_gbytes_per_s: bandwidth } = benchmark;
  const figure = (value, label, title) =>
    el("div", { class: "figure", title }, el("strong", {}, value), el("span", { class: "quiet" }, label));
  const isArithmetic = peak && gflops / peak >= traffic / bandwidth;
  const nearer = share && (isArithmetic ? `${number(peak)} GFLOP/s peak` : `${number(bandwidth)} GB/s peak`);
  return el(
    "div",
    { class: "figures" },
    figure(duration(median), "median time", `95% interval: ${interval.map((it) => duration(it)).join(" to ")}`),
    gflops && figure(number(gflops), "GFLOP/s", "The program's operations as written, one each, on integers too"),
    traffic && figure(number(traffic), "GB/s", "What it touches of the arguments, and the results, each once"),
    share && figure(percent(share), `of the ${nearer}`, "The nearer of the two peaks measured in this run"),
  );
}

export function baselines(runners, benchmark) {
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
  return [el("table", { class: "baselines" }, rows), fromPython(benchmark)];
}

function relation(speed) {
  const factor = Math.max(speed, 1 / speed);
  return factor <= 1 + NOISE ? "about the same" : `${number(factor)}× ${speed < 1 ? "slower" : "faster"}`;
}

function fromPython({ from_python_s: called, median_s: median }) {
  if (!called || called <= median * (1 + NOISE)) return null;
  const words = `NumPy is called from Python, so it is held against our code called from Python: ${duration(called)}.`;
  return note(words);
}

/** Without `hasLines`, the program's text is not on screen. */
export function adviceList(advice, hasLines) {
  const goTo = (line) => (event) => {
    event.preventDefault();
    editors.ir.goTo(line);
  };
  const link = (line) => hasLines && line && el("a", { href: "#", onclick: goTo(line) }, `line ${line}`);
  return el("ul", { class: "advice" }, advice.map((it) => el("li", {}, message(it.message), " ", link(it.line))));
}
