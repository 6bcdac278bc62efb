// All that the page knows. Events change it with `update`, and what is on screen follows by `watch`.
// No part is changed in place, so a part that is the same object has not changed.

export const EMPTY_DRAFT = { ir: "", strategy: "", params: {}, threads: "", target: "", entry: "", inputs: "" };

export const state = {
  // What the user has entered, as typed.
  draft: EMPTY_DRAFT,
  budget: "",
  tab: "ir",
  // Versions of the strategy, as {name, strategy, params}, and the names of the rivals to race.
  pins: [],
  chosen: ["auto"],
  key: sessionStorage.getItem("api-key") ?? "",
  // What the server offers.
  library: [],
  schema: null,
  // The transformation that follows the typing; see live.js.
  live: { answers: {} },
  // By panel, its last job; see jobs.js.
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
