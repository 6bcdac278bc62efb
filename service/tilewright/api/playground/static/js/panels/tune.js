// Tune: the trials as they come in, and the winner.

import { AREA, caption, countAxis, dot, logAxis, plot } from "../charts.js";
import { byId, el, section, svg } from "../dom.js";
import { count, duration, round } from "../format.js";
import { adopt, runRequest, scalar } from "../workspace.js";
import { JobPanel } from "./job.js";

const LEADERS = 5;

export const tunePanel = new JobPanel({
  tab: "tune",
  button: byId("start-tune"),
  route: "v1/tune",
  request: () => ({ ...runRequest(), budget_s: scalar(byId("budget").value.trim() || byId("budget").placeholder) }),
  interim: ({ trials }) => trials.length && layout(trials),
  report: (tuned) => layout(tuned.trials, winner(tuned)),
});

function layout(trials, heading) {
  const dropped = trials.filter((trial) => !trial.median_s).length;
  const title = count(trials.length, "trial") + (dropped ? `, ${dropped} dropped` : "");
  const best = el("div", { class: "stack" }, heading, section("The fastest trials", leaders(trials)));
  return el("div", { class: "columns" }, section(title, trialPlot(trials)), best);
}

/** A search that was stopped has no `result`, only its best so far. */
function winner({ strategy, result, median_s: bestSoFar }) {
  const median = result?.benchmark?.median_s ?? bestSoFar;
  const words = result ? "The winner, timed again against the finalists" : "Stopped. The best so far";
  return el(
    "div",
    { class: "verdict passed heading" },
    el("span", { class: "spacer" }, words, median && [": ", el("strong", {}, duration(median))]),
    el("button", { class: "primary", onclick: () => adopt(strategy) }, "Adopt the winner"),
  );
}

const describe = (params) => Object.entries(params).map(([name, value]) => `${name}=${value}`).join(" ") || "as given";

function leaders(trials) {
  const timed = trials.filter((trial) => trial.median_s).sort((a, b) => a.median_s - b.median_s);
  const rows = timed.slice(0, LEADERS).map(({ median_s: median, params }) =>
    el("tr", {}, el("td", { class: "tight" }, duration(median)), el("td", {}, el("code", {}, describe(params)))),
  );
  return el("table", { class: "ruled" }, rows);
}

function trialPlot(trials) {
  const times = trials.map((trial) => trial.median_s).filter(Boolean);
  if (!times.length) return el("p", { class: "quiet" }, "No candidate has been timed yet.");
  const fastest = Math.min(...times);
  const up = logAxis("time", fastest / 1.3, Math.max(...times) * 1.4, (it) => duration(it, round));
  return plot("The time of each trial", countAxis("trial", trials.length), up, (x, y) => [
    svg("path", { class: "best", d: bestSoFarLine(trials, x, y) }),
    ...trials.map(({ median_s: median, params, error }, index) => {
      const tooltip = `${describe(params)}: ${median ? duration(median) : error}`;
      if (median) return dot(x(index + 1), y(median), tooltip, median === fastest);
      return svg("g", {}, svg("title", {}, tooltip), caption(x(index + 1), AREA.top + 8, "×", "middle", "dropped"));
    }),
  ]);
}

function bestSoFarLine(trials, x, y) {
  let best = Infinity;
  let path = "";
  for (const [index, { median_s: median }] of trials.entries()) {
    if (!median || median >= best) continue;
    best = median;
    path += path ? ` H${x(index + 1)} V${y(best)}` : `M${x(index + 1)},${y(best)}`;
  }
  return `${path} H${AREA.right}`;
}
