// Compare: the editor's strategy against library strategies and pinned versions of itself.

import { bar } from "../charts.js";
import { declaredValues } from "../declarations.js";
import { byId, el, message } from "../dom.js";
import { assignments, duration, number } from "../format.js";
import { compareRequest } from "../requests.js";
import { state, watch } from "../state.js";
import { adopt } from "../workspace.js";
import { JobPanel } from "./job.js";
import { contestants } from "./rivals.js";

function report({ results, params: ofProgram }, job) {
  const topSpeed = Math.max(...results.map((it) => 1 / (it.ci95?.[0] ?? 1)), 1);
  const titles = ["Strategy", "Speed, with the 95% interval", "Time", "GFLOP/s", "Against the fastest", ""];
  const rows = results.map((row, place) => {
    const contestant = job.contestants.find((it) => it.name === row.name);
    const cells = row.result ? timing(row, place, topSpeed, () => takeOver(contestant, ofProgram)) : refusal(row);
    const values = el("code", { class: "quiet" }, assignments(contestant.params));
    return el("tr", {}, el("td", { class: "tight" }, el("strong", {}, row.name), " ", values), cells);
  });
  const sizes = assignments(ofProgram);
  const caption = sizes && el("caption", { class: "quiet" }, "All on the program with ", el("code", {}, sizes));
  return el("table", { class: "ruled ranking" }, caption, el("tr", {}, titles.map((it) => el("th", {}, it))), rows);
}

/** Sizes that only another strategy declared go into the fields. */
function takeOver({ strategy, params }, ofProgram) {
  const declared = declaredValues(strategy);
  const lent = Object.entries(ofProgram).filter(([name]) => !declared.has(name));
  adopt(strategy, { ...Object.fromEntries(lent.map(([name, value]) => [name, String(value)])), ...params });
}

function refusal({ error }) {
  const reason = error.diagnostics.map((it) => it.message).join("\n") || error.detail;
  return el("td", { colspan: 5 }, el("span", { class: "bad" }, "Did not run: "), message(reason));
}

function timing(row, place, topSpeed, onclick) {
  const { benchmark } = row.result;
  const interval = place > 0 && row.ci95?.map((end) => 1 / end / topSpeed).reverse();
  const button = { class: place ? "" : "primary", "aria-label": `Adopt ${row.name}`, onclick };
  return [
    el("td", {}, benchmark && bar(1 / row.slowdown / topSpeed, place === 0, interval)),
    el("td", { class: "tight" }, benchmark ? duration(benchmark.median_s) : "not timed"),
    el("td", { class: "tight" }, benchmark?.gflops && number(benchmark.gflops)),
    el("td", { class: "tight" }, benchmark && standing(row, place)),
    el("td", { class: "tight" }, el("button", button, "Adopt")),
  ];
}

function standing({ slowdown, ci95, no_clear_difference: isTied }, place) {
  if (place === 0) return el("span", { class: "good" }, "fastest");
  const interval = el("span", { class: "quiet" }, ` (${ci95.map(number).join(" to ")})`);
  return [isTied ? "no clear difference" : `${number(slowdown)}× slower`, interval];
}

// Before the library has come, the rivals from it would be left out.
watch(({ library }) => [library.length], (count) => (byId("start-compare").disabled = !count));

export const comparePanel = new JobPanel({
  tab: "compare",
  button: byId("start-compare"),
  route: "v1/compare",
  request: () => compareRequest(state.draft, contestants()),
  facts: () => ({ contestants: contestants() }),
  report,
});
