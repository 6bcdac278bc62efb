// The kernel and its baselines under the machine's measured limits.

import { AREA, caption, dot, logAxis, plot } from "../charts.js";
import { svg } from "../dom.js";
import { number, round } from "../format.js";

const LINE_HEIGHT = 14;

/** `runners` are {name, speed}, with the kernel first and at speed 1. */
export function roofline(benchmark, runners) {
  const { gflops, gbytes_per_s: traffic, peak_gflops: peak, peak_gbytes_per_s: bandwidth } = benchmark;
  if (!gflops || !traffic || !peak || !bandwidth) return null;
  const intensity = gflops / traffic;
  const ridge = peak / bandwidth;
  const [least, most] = [Math.min(intensity, ridge) / 8, Math.max(intensity, ridge) * 8];
  const points = runners.map(({ name, speed }, i) => ({ name, rate: gflops * speed, isOurs: i === 0 }));
  const rates = [peak, least * bandwidth, ...points.map((point) => point.rate)];
  const across = logAxis("arithmetic intensity (FLOP per byte)", least, most, round);
  const up = logAxis("GFLOP/s", Math.min(...rates) / 1.6, Math.max(...rates) * 2.2, round);

  return plot(`Roofline: ${number(gflops)} of ${number(peak)} GFLOP/s`, across, up, (x, y) => {
    const [startX, startY] = [x(least), y(least * bandwidth)];
    const roof = `M${startX},${startY} L${x(ridge)},${y(peak)} H${AREA.right}`;
    const slope = (Math.atan2(y(peak) - startY, x(ridge) - startX) * 180) / Math.PI;
    const alongSlope = { transform: `translate(${startX},${startY}) rotate(${slope})` };
    return [
      svg("path", { class: "under-roof", d: `${roof} V${AREA.bottom} H${AREA.left} Z` }),
      svg("path", { class: "roof", d: roof }),
      svg("g", alongSlope, caption(14, -7, `${number(bandwidth)} GB/s`, "start", "limit")),
      caption(AREA.right, y(peak) - 7, `peak ${number(peak)} GFLOP/s`, "end", "limit"),
      ...labelledDots(points, x(intensity), y, y(peak)),
    ];
  });
}

/** All do the same work, so they stand in one column. Labels move down where they would touch. */
function labelledDots(points, column, y, roofY) {
  let free = roofY + LINE_HEIGHT + 2;
  return points.toSorted((a, b) => b.rate - a.rate).flatMap(({ name, rate, isOurs }) => {
    const labelY = Math.max(y(rate) + 4, free);
    free = labelY + LINE_HEIGHT;
    return [
      dot(column, y(rate), `${name}: ${number(rate)} GFLOP/s`, isOurs),
      caption(column + 11, labelY, name, "start", isOurs ? "ours" : ""),
    ];
  });
}
