// The menus of examples and of library strategies, and what else the server offers.

import { call } from "./api.js";
import { byId, el, toast } from "./dom.js";
import { draftOf } from "./draft.js";
import { goTo } from "./history.js";
import { state, update, watch } from "./state.js";
import { adopt } from "./workspace.js";

const FOLDER = new URL("../examples", import.meta.url);
let examples = [];

export async function loadExamples() {
  examples = await (await fetch(`${FOLDER}/index.json`)).json();
  byId("example").append(...examples.map(({ title }, index) => el("option", { value: index }, title)));
}

export async function exampleDraft(index) {
  const example = examples[index];
  const read = async (name) => (await fetch(`${FOLDER}/${name}`)).text();
  const [ir, strategy] = await Promise.all([read(example.ir), read(example.strategy)]);
  return draftOf({ ...example, ir, strategy });
}

async function openExample(index) {
  const draft = await exampleDraft(index).catch(() => toast("The server does not answer."));
  if (!draft) return;
  goTo(draft);
  byId("example").value = index;
}

/** Tried with each answer of the server until it works. What is in the way shows in that answer. */
async function loadLibrary() {
  if (state.library.length) return;
  const paths = ["v1/strategies", "v1/schema/strategy", "v1/targets"];
  const answers = await Promise.allSettled(paths.map((path) => call("GET", path)));
  const [library, schema, targets] = answers.map((answer) => answer.value);
  if (!library || !schema || !targets || state.library.length) return;
  update({ library, schema, targets });
}

function showLibrary(library) {
  const options = library.map((it, index) => el("option", { value: index, title: it.description ?? "" }, it.name));
  byId("library").replaceChildren(byId("library").options[0], ...options);
}

function resetMenus() {
  // A menu that is being stepped through with the arrow keys keeps its place.
  for (const menu of [byId("example"), byId("library")]) if (menu !== document.activeElement) menu.value = "";
}

watch(({ live, reading }) => [live, reading], loadLibrary);
watch(({ library }) => [library], showLibrary);
watch(({ draft }) => [draft], resetMenus);
addEventListener("popstate", () => (byId("example").value = byId("library").value = ""));
byId("example").addEventListener("change", ({ target }) => target.value && openExample(target.value));
byId("library").addEventListener("change", ({ target }) => target.value && adopt(state.library[target.value].yaml));
