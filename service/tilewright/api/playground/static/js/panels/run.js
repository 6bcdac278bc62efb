// Run: the verification, the time against the baselines, the roofline and the advice.

import { bar } from "../charts.js";
import { byId, el, message, section } from "../dom.js";
import { count, duration, number } from "../format.js";
import { editors, runRequest } from "../workspace.js";
import { JobPanel } from "./job.js";
import { roofline } from "./roofline.js";

const NAMES = { numpy: "NumPy" };

export const runPanel = new JobPanel({
  tab: "run",
  button: byId("run"),
  route: "v1/compile",
  request: runRequest,
  report,
});

function report({ verification, benchmark, advice, stdout, machine }) {
  const baselines = Object.entries(benchmark?.speedup ?? {}).filter(([, speedup]) => speedup);
  baselines.sort(([, a], [, b]) => a - b);
  const runners = [
    { name: "this kernel", speed: 1 },
    ...baselines.map(([name, speedup]) => ({ name: NAMES[name] ?? name, speed: 1 / speedup })),
  ];
  const chart = benchmark && roofline(benchmark, runners);
  const facts = el(
    "div",
    { class: "stack" },
    verdict(verification),
    benchmark && figures(benchmark),
    baselines.length && section("Speed against the baselines", bars(benchmark, runners)),
    advice.length && section("Advice", el("ul", { class: "advice" }, advice.map(adviceItem))),
    stdout && section("The program printed", el("pre", {}, stdout)),
  );
  const title = `Roofline of ${machine.cpu}, ${count(machine.threads, "thread")}`;
  return el("div", { class: "columns" }, facts, chart && section(title, chart));
}

function verdict({ status, reference, max_abs_error: error, reason }) {
  const against = reference === "numpy" ? "NumPy" : "the untransformed kernel";
  const words =
    status === "passed"
      ? [el("strong", {}, "✓ Verified"), ` against ${against}; largest error ${error ? error.toExponential(1) : 0}. `]
      : [el("strong", {}, "Not verified"), ": "];
  return el("div", { class: `verdict ${status}` }, words, reason && message(reason));
}

function figures({ median_s: median, ci95_s: interval, gflops, gbytes_per_s: traffic, peak_fraction: share }) {
  const figure = (value, label, title = "") =>
    el("div", { class: "figure", title }, el("strong", {}, value), el("span", { class: "quiet" }, label));
  return el(
    "div",
    { class: "figures" },
    figure(duration(median), "median time", `95% interval: ${interval.map((it) => duration(it)).join(" to ")}`),
    gflops && figure(number(gflops), "GFLOP/s"),
    traffic && figure(number(traffic), "GB/s"),
    share && figure(`${Math.round(100 * share)}%`, "of measured peak"),
  );
}

function bars(benchmark, runners) {
  const fastest = Math.max(...runners.map((runner) => runner.speed));
  const rows = runners.map(({ name, speed }, index) => {
    const relation = speed <= 1 ? `${number(1 / speed)}× slower` : `${number(speed)}× faster`;
    return el(
      "tr",
      {},
      el("td", { class: "tight" }, name),
      el("td", {}, bar(speed / fastest, index === 0)),
      el("td", { class: "tight" }, duration(benchmark.median_s / speed)),
      el("td", { class: "tight quiet" }, index && relation),
    );
  });
  return el("table", { class: "baselines" }, rows);
}

function adviceItem({ message: text, line }) {
  const goToLine = (event) => {
    event.preventDefault();
    editors.ir.goTo(line);
  };
  return el("li", {}, message(text), " ", line && el("a", { href: "#", onclick: goToLine }, `line ${line}`));
}
