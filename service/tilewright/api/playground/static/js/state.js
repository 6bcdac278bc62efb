// All that the page knows. Events change it with `update`, and what is on screen follows by `watch`.
// No part is changed in place, so a part that is the same object has not changed.

import { draftOf } from "./draft.js";

export const state = {
  draft: draftOf({}),
  budget: "",
  tab: "ir",
  showsOutline: false,
  // Versions of the strategy, as {name, strategy, params}, and the names of the rivals to race.
  pins: [],
  chosen: ["auto"],
  key: sessionStorage.getItem("api-key") ?? "",
  // What the server offers.
  library: [],
  schema: null,
  targets: [],
  // The transformation that follows the typing; see live.js.
  live: { answers: {} },
  // The program without the steps; see reading.js.
  reading: {},
  // Files on their way; see files/intake.js.
  intake: null,
  // See conversion.js.
  conversion: null,
  // By slot, its last job; see jobs.js.
  jobs: {},
};

const watchers = [];
let isStarted = false;
let isNotifying = false;
let hasChanged = false;

export function update(changes) {
  Object.assign(state, changes);
  hasChanged = true;
  if (!isStarted || isNotifying) return;
  isNotifying = true;
  try {
    while (hasChanged) {
      hasChanged = false;
      watchers.forEach((watcher) => watcher());
    }
  } finally {
    isNotifying = false;
  }
}

export const editDraft = (changes) => update({ draft: { ...state.draft, ...changes } });

/** Calls `react` with the values that `select` lists, at the start and whenever one changes. */
export function watch(select, react) {
  let last;
  watchers.push(() => {
    const values = select(state);
    if (last?.every((value, index) => value === values[index])) return;
    last = values;
    react(...values);
  });
}

/** Once the first draft is known. */
export function start() {
  isStarted = true;
  update({});
}
