// Bars, and a frame with axes for the plots.

import { el, svg } from "./dom.js";

const WIDTH = 600;
const HEIGHT = 290;
export const AREA = { left: 66, right: WIDTH - 16, top: 14, bottom: HEIGHT - 42 };

/** `length` and the ends of `interval` are shares of the whole track. */
export function bar(length, isOurs, interval) {
  const percent = (share) => `${100 * share}%`;
  const fill = el("div", { class: isOurs ? "fill ours" : "fill" });
  fill.style.width = percent(length);
  const whisker = interval && el("div", { class: "interval" });
  if (whisker) Object.assign(whisker.style, { left: percent(interval[0]), width: percent(interval[1] - interval[0]) });
  return el("div", { class: "track" }, fill, whisker);
}

export function logAxis(title, low, high, label) {
  const span = Math.log10(high / low);
  const digits = span > 2.5 ? [1] : span > 0.9 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    ticks.push(...digits.map((digit) => digit * 10 ** power));
  }
  const share = (value) => Math.log10(value / low) / span;
  return { title, label, share, ticks: ticks.filter((tick) => low <= tick && tick <= high) };
}

export function countAxis(title, last) {
  const step = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((size) => last / size <= 10) ?? 1000;
  const ticks = Array.from({ length: Math.floor(last / step) }, (_, i) => (i + 1) * step);
  return { title, label: String, share: (value) => value / (last + 1), ticks };
}

/** `draw(x, y)` returns the marks, given the functions from values to coordinates. */
export function plot(description, across, up, draw) {
  const { left, right, top, bottom } = AREA;
  const x = (value) => left + across.share(value) * (right - left);
  const y = (value) => bottom - up.share(value) * (bottom - top);
  return svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    svg("path", { class: "grid", fill: "none", d: `M${left},${top} V${bottom} H${right}` }),
    across.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${x(tick)},${top} V${bottom}` }),
      caption(x(tick), bottom + 17, across.label(tick), "middle"),
    ]),
    up.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${left},${y(tick)} H${right}` }),
      caption(left - 7, y(tick) + 4, up.label(tick), "end"),
    ]),
    caption((left + right) / 2, HEIGHT - 5, across.title, "middle"),
    svg("g", { transform: `translate(11,${(top + bottom) / 2}) rotate(-90)` }, caption(0, 0, up.title, "middle")),
    draw(x, y),
  );
}

export function caption(x, y, text, anchor, kind = "") {
  return svg("text", { x, y, "text-anchor": anchor, class: kind }, text);
}

export function dot(cx, cy, tooltip, isOurs) {
  const look = isOurs ? { class: "dot ours", r: 6.5 } : { class: "dot", r: 4 };
  return svg("circle", { cx, cy, ...look }, svg("title", {}, tooltip));
}
