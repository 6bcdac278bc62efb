// The ways to give files, how far they have come, and those that the draft has.

import { byId, el } from "../dom.js";
import { draftOf } from "../draft.js";
import { bytes } from "../format.js";
import { goTo } from "../history.js";
import { state, watch } from "../state.js";
import { stopIntake, takeIn } from "./intake.js";

const ROLES = { ir: "program", weights: "weights", external_data: "external data", data: "inputs" };

function remove(file) {
  const { threads, target, files } = state.draft;
  goTo(file.role === "ir" ? draftOf({ threads, target }) : { ...state.draft, files: files.filter((it) => it !== file) });
}

function chip(file) {
  const facts = el("span", { class: "quiet" }, `${ROLES[file.role]}, ${bytes(file.size)}`);
  const button = el("button", { "aria-label": `Remove ${file.name}`, onclick: () => remove(file) }, "×");
  return el("span", { class: "chip" }, el("span", { class: "clipped", title: file.name }, file.name), facts, button);
}

function showIntake(intake) {
  byId("intake").hidden = !intake?.message;
  byId("intake-words").textContent = intake?.message ?? "";
  if (intake?.fraction) byId("intake-bar").value = intake.fraction;
  else byId("intake-bar").removeAttribute("value");
}

/** Before an editor sees the event, which would paste the file's bytes. */
function onFileDrag(type, react) {
  const listener = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    react(event);
  };
  addEventListener(type, listener, { capture: true });
}

// The cover lies over the whole page, so a drag leaves it only by leaving the page.
const cover = byId("drop-cover");
onFileDrag("dragover", () => (cover.hidden = false));
onFileDrag("dragleave", ({ target }) => (cover.hidden ||= target === cover));
onFileDrag("drop", ({ dataTransfer }) => {
  cover.hidden = true;
  if (dataTransfer.files.length) takeIn([...dataTransfer.files]);
});

byId("open-files").addEventListener("click", () => byId("file-input").click());
byId("file-input").addEventListener("change", ({ target }) => {
  if (target.files.length) takeIn([...target.files]);
  target.value = "";
});
byId("stop-intake").addEventListener("click", stopIntake);
watch(({ intake }) => [intake], showIntake);
watch(({ draft }) => [draft.files], (files) => byId("files").replaceChildren(...files.map(chip)));
