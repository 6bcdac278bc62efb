// A model's kernels: as bars by their share of a run, and on the roofline.

import { bar, caption } from "../charts.js";
import { el, note, svg } from "../dom.js";
import { count, duration, number, percent } from "../format.js";
import { NO_PEAKS, underRoofs } from "./roofline.js";

const RADIUS = { least: 3, most: 10, numbered: 7 };
// More numbers than this would cover each other.
const LEADERS = 5;
// Of the largest share. The specks below it would stretch the axes.
const LEAST_DRAWN = 0.01;
// Less of a run than this outside the kernels is not worth a word.
const NOTABLE_REST = 0.03;

/** The slowest first, each with its `rank`. */
export function ranked(kernels) {
  return kernels.toSorted((a, b) => (b.share ?? 0) - (a.share ?? 0)).map((kernel, i) => ({ ...kernel, rank: i + 1 }));
}

/** What makes a row or a dot open its kernel, and light up together with its twin. */
function linked(kernel, open) {
  const light = (isLit) => (event) => {
    const twins = event.currentTarget.closest(".report").querySelectorAll(`[data-rank="${kernel.rank}"]`);
    for (const twin of twins) twin.classList.toggle("lit", isLit);
  };
  return { "data-rank": kernel.rank, onclick: () => open(kernel), onpointerenter: light(true), onpointerleave: light(false) };
}

const isAbovePeak = (kernel, { peak_gflops: peak }) => Boolean(peak) && !kernel.peak_fraction && kernel.gflops > peak;

export function kernelBars(kernels, benchmark, open) {
  const [largest] = kernels.map((it) => it.share);
  const timings = [
    el("th", { colspan: 2 }, "Share of a run"),
    el("th", { class: "whole" }, "A call"),
    el("th", { class: "whole optional" }, "Of peak"),
  ];
  const head = el("tr", {}, el("th"), el("th", {}, "Kernel"), largest && timings);
  const rows = kernels.map((it) => el("tr", linked(it, open), identity(it), largest && figures(it, largest, benchmark)));
  const rest = 1 - kernels.reduce((sum, it) => sum + (it.share ?? 0), 0);
  return [
    el("table", { class: "ruled kernels" }, head, rows),
    largest && rest > NOTABLE_REST && note(`The other ${percent(rest)} passed between the kernels, or went to other processes.`),
  ];
}

function identity({ rank, name, calls, sources, launches }) {
  const origin = sources.map((it) => it.replace(/^ir:(\d+)$/, "line $1")).join(", ");
  const often = calls === 1 ? "" : `${calls ? count(calls, "call") : "once, when the model loads"}; `;
  const details = [often + origin, ...(launches ?? []).map(describeLaunch)];
  const lines = details.map((text) => el("div", { class: "quiet clipped", title: text }, text));
  return [
    el("td", { class: "tight quiet rank" }, String(rank)),
    el("td", { class: "identity" }, el("button", { class: "clipped", title: name }, name), lines),
  ];
}

export function describeLaunch({ blocks, threads, registers, spill_bytes: spill, occupancy }) {
  const facts = [
    `${count(blocks, "block")} of ${count(threads, "thread")}`,
    registers && count(registers, "register"),
    spill && `${spill} bytes spilt`,
    occupancy && `${percent(occupancy)} occupancy`,
  ];
  return facts.filter(Boolean).join(", ");
}

function figures(kernel, largest, benchmark) {
  const { share, median_s: median, peak_fraction: fraction } = kernel;
  return [
    el("td", { class: "share" }, share && bar(share / largest, true)),
    el("td", { class: "tight" }, share && percent(share)),
    el("td", { class: "tight" }, median && duration(median)),
    el("td", { class: "tight optional" }, fraction ? percent(fraction) : isAbovePeak(kernel, benchmark) && "above"),
  ];
}

export function kernelRoofline(kernels, benchmark, open) {
  const bandwidth = benchmark.peak_gbytes_per_s;
  const drawn = kernels.filter((it) => it.intensity && it.share >= LEAST_DRAWN * kernels[0].share);
  if (!bandwidth) return note(NO_PEAKS);
  if (!drawn.length) return note("The kernels that take the time do no arithmetic, so none has a place on a roofline.");
  const absent = kernels.filter((it) => it.calls).length - drawn.length;
  const remarks = [
    "A dot's area is its share of a run.",
    absent && `Not shown: ${count(absent, "kernel")} with no arithmetic or next to no time.`,
    drawn.some((it) => isAbovePeak(it, benchmark)) &&
      "A kernel above the peak needs fewer operations than are written, as with winograd, or was timed on a busy machine.",
    drawn.some((it) => it.gflops > it.intensity * bandwidth) &&
      "The slope is for all the model's data; a kernel above it finds its own in a nearer cache.",
  ];
  // The leaders lie on top, and of the others each small dot on a larger one.
  const inLayers = [...drawn.slice(LEADERS), ...drawn.slice(0, LEADERS).reverse()];
  const draw = (x, y) => inLayers.map((it) => bubble(it, x(it.intensity), y(it.gflops), drawn[0].share, open));
  return [underRoofs("Roofline of the kernels", benchmark, drawn, draw), note(remarks.filter(Boolean).join(" "))];
}

function bubble(kernel, cx, cy, largest, open) {
  const r = Math.max(RADIUS.least, RADIUS.most * Math.sqrt(kernel.share / largest));
  const isLeading = kernel.rank <= LEADERS;
  return svg(
    "g",
    { class: isLeading ? "bubble leading" : "bubble", ...linked(kernel, open) },
    svg("title", {}, `${kernel.name}: ${number(kernel.gflops)} GFLOP/s, ${percent(kernel.share)} of a run`),
    svg("circle", { cx, cy, r }),
    isLeading && r >= RADIUS.numbered && caption(cx, cy + 4, String(kernel.rank), "middle"),
  );
}
