// What putting a kernel back did to the model: its two strategies, timed in turns.

import { el } from "../dom.js";
import { duration, number } from "../format.js";
import { adopt } from "../workspace.js";

export const [NOW, BEFORE] = ["now", "before"];

export const rowOf = (results, name) => results.find((row) => row.name === name);

/** `results` are the rows of the comparison, and `before` is the strategy that the kernel went into. */
export function change(results, { kernel, before }) {
  const [now, earlier] = [NOW, BEFORE].map((name) => rowOf(results, name));
  if (!now.result.benchmark || !earlier.result?.benchmark) return null;
  const slower = results[1];
  const [isTied, isFaster] = [slower.no_clear_difference, slower === earlier];
  const outcome = isTied ? "No clear difference" : `${number(slower.slowdown)}× ${isFaster ? "faster" : "slower"}`;
  const times = [earlier, now].map(({ result }) => duration(result.benchmark.median_s));
  const words = [
    el("strong", {}, outcome),
    " with the new steps for ",
    el("code", {}, kernel),
    `. Timed in turns, the model took ${times[0]} before, and takes ${times[1]} now.`,
  ];
  const undo = el("button", { onclick: () => adopt(before.strategy, before.params) }, "Undo");
  const kind = !isTied && isFaster ? "passed" : "";
  return el("div", { class: `verdict change heading ${kind}` }, el("span", { class: "spacer" }, words), undo);
}
