// Keeps what the user entered through a reload, Back and Forward, and in the address.
//
// The address is compressed and so lags behind. Each entry of the browser's history therefore has an
// id, under which the session's storage holds its page as of the last keystroke.

import { draftOf, versionOf } from "./draft.js";
import { decodeState, encodeState } from "./share.js";
import { state, update, watch } from "./state.js";
import { load, newId, save } from "./storage.js";

const ADDRESS_PAUSE_MS = 500;
const PREFIX = "page ";
let entry;
let timer;

const settings = ({ tab, showsOutline, budget, pins, chosen }) => ({ tab, showsOutline, budget, pins, chosen });

const page = () => ({ ...state.draft, ...settings(state) });

function stateOf(given) {
  return {
    draft: draftOf(given),
    tab: String(given.tab),
    showsOutline: Boolean(given.showsOutline),
    budget: String(given.budget ?? ""),
    pins: (given.pins ?? []).map((pin) => ({ ...versionOf(pin), name: String(pin.name) })),
    chosen: (given.chosen ?? ["auto"]).map(String),
  };
}

/** Replaces the draft in a new entry of the history, so that Back returns the old one. */
export function goTo(draft) {
  entry = newId();
  history.pushState({ entry }, "");
  update({ draft });
}

/** Whether the history's current entry held a page. Throws if its link is damaged. */
export async function openEntry() {
  const id = history.state?.entry ?? newId();
  history.replaceState({ entry: id }, "");
  entry = null;
  try {
    const given = load(sessionStorage, PREFIX + id) ?? (location.hash && (await decodeState(location.hash.slice(1))));
    if (given && history.state?.entry === id) update(stateOf(given));
    return Boolean(given);
  } finally {
    if (history.state?.entry === id) entry = id;
  }
}

export async function saveInAddress() {
  const id = entry;
  const address = `#${await encodeState(page())}`;
  if (id && id === history.state?.entry) history.replaceState({ entry: id }, "", address);
}

function keep() {
  if (!entry) return;
  if (!save(sessionStorage, PREFIX + entry, page())) {
    // The other entries still have their addresses.
    for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
    save(sessionStorage, PREFIX + entry, page());
  }
  clearTimeout(timer);
  timer = setTimeout(saveInAddress, ADDRESS_PAUSE_MS);
}

watch(() => [state.draft, ...Object.values(settings(state))], keep);
