// Compare: the editor's strategy against library strategies and pinned versions of itself.

import { bar } from "../charts.js";
import { byId, el, message } from "../dom.js";
import { duration, number } from "../format.js";
import { adopt, runRequest, transformRequest } from "../workspace.js";
import { JobPanel } from "./job.js";

const OURS = "editor";
const rivals = new Map();
let pins = 0;

export function addRival(name, strategy, isChosen) {
  if (rivals.has(name)) return;
  const box = el("input", { type: "checkbox" });
  box.checked = isChosen;
  rivals.set(name, { strategy, box });
  byId("rivals").append(el("label", { title: strategy }, box, name));
}

function request() {
  const { strategy, ...shared } = runRequest();
  const chosen = [...rivals].filter(([, rival]) => rival.box.checked);
  const strategies = Object.fromEntries(chosen.map(([name, rival]) => [name, rival.strategy]));
  return { ...shared, strategies: { [OURS]: strategy, ...strategies } };
}

function report({ results }, { strategies }) {
  const topSpeed = Math.max(...results.map((it) => 1 / (it.ci95?.[0] ?? 1)), 1);
  const titles = ["Strategy", "Speed, with the 95% interval", "Time", "GFLOP/s", "Against the fastest", ""];
  const rows = results.map((row, place) => {
    const cells = row.result ? timing(row, place, topSpeed, strategies[row.name]) : refusal(row);
    return el("tr", {}, el("td", { class: "tight" }, el("strong", {}, row.name)), cells);
  });
  return el("table", { class: "ruled ranking" }, el("tr", {}, titles.map((it) => el("th", {}, it))), rows);
}

function refusal({ error }) {
  const reason = error.diagnostics.map((it) => it.message).join("\n") || error.detail;
  return el("td", { colspan: 5 }, el("span", { class: "bad" }, "Did not run: "), message(reason));
}

function timing(row, place, topSpeed, strategy) {
  const { benchmark } = row.result;
  const interval = place > 0 && row.ci95?.map((end) => 1 / end / topSpeed).reverse();
  const button = { class: place ? "" : "primary", "aria-label": `Adopt ${row.name}`, onclick: () => adopt(strategy) };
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

byId("pin").addEventListener("click", () => addRival(`pinned ${++pins}`, transformRequest().strategy, true));

export const comparePanel = new JobPanel({
  tab: "compare",
  button: byId("start-compare"),
  route: "v1/compare",
  request,
  report,
});
