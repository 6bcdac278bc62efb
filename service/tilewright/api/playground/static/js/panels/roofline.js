// Kernels under the machine's measured limits.

import { AREA, caption, dot, logAxis, plot } from "../charts.js";
import { note, svg } from "../dom.js";
import { number, round } from "../format.js";

const LINE_HEIGHT = 14;

export const NO_PEAKS = "The peaks of this device are not measured, so there is no roofline.";

/** Of one kernel. `runners` are {name, seconds}, with the kernel first. Where there is no plot, it says why. */
export function roofline(benchmark, runners) {
  const { median_s: median, gflops, gbytes_per_s: traffic, peak_gflops: peak, peak_gbytes_per_s: bandwidth } = benchmark;
  if (!bandwidth) return note(NO_PEAKS);
  if (!gflops) return note(`No arithmetic was counted, so the only roof is the bandwidth: ${number(bandwidth)} GB/s.`);
  if (!traffic) return note("The kernel moves no data, so it has no place on a roofline.");
  const intensity = gflops / traffic;
  const bound = peak && intensity * bandwidth >= peak ? "arithmetic" : "memory";
  const reading = peak
    ? `At ${number(intensity)} operations for each byte, the roof over this kernel is that of ${bound}.`
    : "No peak is known for this type's arithmetic on this CPU, so only the roof of memory is drawn.";
  const points = runners.map(({ name, seconds }, i) => ({ name, intensity, gflops: (gflops * median) / seconds, isOurs: !i }));
  const draw = (x, y, roofY) => labelledDots(points, x(intensity), y, roofY);
  return [underRoofs(`Roofline: ${number(gflops)} GFLOP/s`, benchmark, points, draw), note(reading)];
}

/** A plot with room for `points`, which have `intensity` and `gflops`. `draw(x, y, roofY)` gives their marks. */
export function underRoofs(description, { peak_gflops: peak, peak_gbytes_per_s: bandwidth }, points, draw) {
  const intensities = points.map((point) => point.intensity);
  const ridge = peak ? peak / bandwidth : Math.max(...intensities) * 8;
  const top = ridge * bandwidth;
  // The labels of one kernel's points stand to their right.
  const room = new Set(intensities).size > 1 ? 2 : 8;
  const least = Math.min(...intensities, ridge / 4) / 2;
  const most = peak ? Math.max(room * Math.max(...intensities), 8 * ridge) : ridge;
  const rates = [top, least * bandwidth, ...points.map((point) => point.gflops)];
  const across = logAxis("arithmetic intensity (operations per byte)", least, most, round);
  const up = logAxis("GFLOP/s", Math.min(...rates) / 1.6, Math.max(...rates) * 2.2, round);

  return plot(description, across, up, (x, y) => {
    const [startX, startY] = [x(least), y(least * bandwidth)];
    const roof = `M${startX},${startY} L${x(ridge)},${y(top)} H${AREA.right}`;
    const slope = (Math.atan2(y(top) - startY, x(ridge) - startX) * 180) / Math.PI;
    const alongSlope = { transform: `translate(${startX},${startY}) rotate(${slope})` };
    return [
      svg("path", { class: "under-roof", d: `${roof} V${AREA.bottom} H${AREA.left} Z` }),
      svg("path", { class: "roof", d: roof }),
      draw(x, y, y(top)),
      svg("g", alongSlope, caption(14, -7, `${number(bandwidth)} GB/s`, "start", "limit")),
      peak && caption(x(ridge), y(peak) - 7, `peak ${number(peak)} GFLOP/s`, "middle", "limit"),
    ];
  });
}

/** All do the same work, so they stand in one column. Labels move down where they would touch. */
function labelledDots(points, column, y, roofY) {
  let free = roofY + LINE_HEIGHT + 2;
  return points.toSorted((a, b) => b.gflops - a.gflops).flatMap(({ name, gflops, isOurs }) => {
    const labelY = Math.max(y(gflops) + 4, free);
    free = labelY + LINE_HEIGHT;
    return [
      dot(column, y(gflops), `${name}: ${number(gflops)} GFLOP/s`, isOurs),
      caption(column + 11, labelY, name, "start", isOurs ? "ours" : ""),
    ];
  });
}
