// Tune: the trials as they come in, and the winner.

import { AREA, caption, countAxis, dot, logAxis, plot } from "../charts.js";
import { declaredValues, searchedNames, withValue } from "../declarations.js";
import { byId, el, section, svg } from "../dom.js";
import { assignments, count, duration, round } from "../format.js";
import { isBusy } from "../jobs.js";
import { ownParams, runRequest, scalar } from "../requests.js";
import { state, update, watch } from "../state.js";
import { adopt } from "../workspace.js";
import { JobPanel } from "./job.js";

const LEADERS = 5;

export const tunePanel = new JobPanel({
  tab: "tune",
  button: byId("start-tune"),
  route: "v1/tune",
  request: () => ({ ...runRequest(state.draft), budget_s: scalar(state.budget.trim() || byId("budget").placeholder) }),
  interim: ({ trials }) => trials.length && layout(trials),
  report: (tuned, { draft }) => layout(tuned.trials, winner(tuned, draft)),
});

byId("budget").addEventListener("input", ({ target }) => update({ budget: target.value }));
watch(({ budget }) => [budget], (budget) => (byId("budget").value = budget));
// Starting anew would throw away minutes of search.
watch(({ jobs }) => [isBusy(jobs.tune)], (isSearching) => (byId("start-tune").disabled = isSearching));

/** A strategy with a `search` block stays as it was written, with the winner's values as its `params`. */
function takeOver(found, draft) {
  const names = searchedNames(draft.strategy);
  if (!names.length) return adopt(found);
  const values = declaredValues(found);
  const params = ownParams(draft, draft);
  let { strategy } = draft;
  for (const name of names.filter((it) => values.has(it))) {
    const rewritten = withValue(strategy, name, values.get(name));
    if (rewritten) strategy = rewritten;
    else params[name] = values.get(name);
  }
  adopt(strategy, params);
}

/** A model is tuned kernel by kernel, and the times of different kernels say nothing of each other. */
function layout(trials, heading) {
  const byKernel = [...Map.groupBy(trials, (trial) => trial.params.kernel)];
  if (!byKernel.some(([kernel]) => kernel)) return search(trials, "", heading);
  return el("div", { class: "stack" }, heading, byKernel.map(([kernel, own]) => search(own, `${kernel ?? "The model"}: `)));
}

function search(trials, prefix, heading) {
  const dropped = trials.filter((trial) => !trial.median_s).length;
  const title = [prefix, count(trials.length, "trial"), dropped && `, ${dropped} dropped`];
  const best = el("div", { class: "stack" }, heading, section("The fastest trials", leaders(trials)));
  return el("div", { class: "columns" }, section(title, trialPlot(trials)), best);
}

/** A search that was stopped has no `result`, only its best so far. */
function winner({ strategy, result, median_s: bestSoFar }, draft) {
  const median = result?.benchmark?.median_s ?? bestSoFar;
  const words = result ? "The winner, timed again against the finalists" : "Stopped. The best so far";
  return el(
    "div",
    { class: "verdict passed heading" },
    el("span", { class: "spacer" }, words, median && [": ", el("strong", {}, duration(median))]),
    el("button", { class: "primary", onclick: () => takeOver(strategy, draft) }, "Adopt the winner"),
  );
}

const describe = ({ kernel, ...params }) => assignments(params) || "as given";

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
