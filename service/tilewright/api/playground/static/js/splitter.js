// The handle between the editors and the results.

import { byId } from "./dom.js";

const KEY_STEPS = { ArrowUp: -3, ArrowDown: 3 };
const handle = byId("splitter");

function grow(percent) {
  const wanted = Number(handle.ariaValueNow) + percent;
  handle.ariaValueNow = Math.max(handle.ariaValueMin, Math.min(handle.ariaValueMax, wanted));
  byId("sources").style.setProperty("--split", handle.ariaValueNow);
}

handle.addEventListener("pointerdown", (event) => {
  event.preventDefault();
  handle.setPointerCapture(event.pointerId);
});
handle.addEventListener("pointermove", (event) => {
  if (!handle.hasPointerCapture(event.pointerId)) return;
  const { top, height } = handle.getBoundingClientRect();
  grow(((event.clientY - top - height / 2) / innerHeight) * 100);
});
handle.addEventListener("keydown", (event) => grow(KEY_STEPS[event.key] ?? 0));
