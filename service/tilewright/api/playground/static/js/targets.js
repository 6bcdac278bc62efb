// The menu of targets.

import { byId, el } from "./dom.js";
import { editDraft, state, watch } from "./state.js";

const HOST = "host";
const menu = byId("target");

const targetOf = (draft) => state.targets.find((it) => it.name === (draft.target || HOST));

/** Code that the server's machine cannot run is emulated, and never timed. */
export const isTimed = (draft) => targetOf(draft)?.runs_here ?? true;

function option({ name, cpu, features }) {
  const attributes = { value: name === HOST ? "" : name, title: features.join(" ") };
  return el("option", attributes, name === HOST ? `${HOST} (${cpu})` : name);
}

function show(targets, chosen) {
  const group = (label, runs) => el("optgroup", { label }, targets.filter((it) => it.runs_here === runs).map(option));
  // A link may name a target before the list has come, or one that this server lacks.
  const unlisted = targetOf({ target: chosen }) ? [] : [el("option", { value: chosen }, chosen || HOST)];
  const listed = targets.length ? [group("Timed here", true), group("Emulated here, so not timed", false)] : [];
  menu.replaceChildren(...unlisted, ...listed);
  menu.value = chosen === HOST ? "" : chosen;
  byId("tab-asm").textContent = chosen.startsWith("cuda:") ? "PTX" : "Assembly";
}

watch(({ targets, draft }) => [targets, draft.target], show);
menu.addEventListener("change", () => editDraft({ target: menu.value }));
