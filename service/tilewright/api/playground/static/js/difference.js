// The difference between two modules, by line.

import { diff } from "../vendor/codemirror.js";

const FIRST_SURROGATE = 0xd800;

/** A step renumbers values and indents what it wraps in loops. Neither counts as a change. */
const essence = (line) => line.trim().replace(/(%[a-z]\w*)_\d+\b/g, "$1").replace(/(%|%arg|#map)\d*\b/g, "$1");

/** The lines of both, in order, as {text, change}; `change` is "added", "removed" or missing. */
export function difference(before, after) {
  const [oldLines, newLines] = [before, after].map((text) => text.trimEnd().split("\n"));
  // `diff` compares characters, so each distinct line becomes one.
  const letters = new Map();
  const letter = (line) => {
    if (!letters.has(line)) letters.set(line, String.fromCharCode(letters.size % FIRST_SURROGATE));
    return letters.get(line);
  };
  const spell = (lines) => lines.map(essence).map(letter).join("");
  const take = (lines, from, to, change) => lines.slice(from, to).map((text) => ({ text, change }));

  const runs = [];
  let done = 0;
  for (const { fromA, toA, fromB, toB } of diff(spell(oldLines), spell(newLines), { timeout: 500 })) {
    runs.push(take(newLines, done, fromB));
    runs.push(take(oldLines, fromA, toA, "removed"));
    runs.push(take(newLines, fromB, toB, "added"));
    done = toB;
  }
  return [...runs, take(newLines, done)].flat();
}
