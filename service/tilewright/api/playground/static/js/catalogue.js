// The menus of examples and of library strategies.

import { call } from "./api.js";
import { learnSchema } from "./completion.js";
import { byId, el } from "./dom.js";
import { addRival } from "./panels/compare.js";
import { showProblem } from "./problems.js";
import { adopt, restore } from "./workspace.js";

const FOLDER = "playground/examples";
let examples = [];
let library = [];

export async function loadExamples() {
  examples = await (await fetch(`${FOLDER}/index.json`)).json();
  byId("example").append(...examples.map(({ title }, index) => el("option", { value: index }, title)));
}

export async function openExample(index) {
  const example = examples[index];
  const read = async (name) => (await fetch(`${FOLDER}/${name}`)).text();
  const [ir, strategy] = await Promise.all([read(example.ir), read(example.strategy)]);
  restore({ ...example, ir, strategy });
  byId("example").value = index;
}

/** Called again when the API key changes, since a server may keep these behind it. */
export async function loadLibrary() {
  try {
    library = await call("GET", "v1/strategies");
    learnSchema(await call("GET", "v1/schema/strategy"));
  } catch (problem) {
    return showProblem(problem);
  }
  const options = library.map((it, index) => el("option", { value: index, title: it.description ?? "" }, it.name));
  byId("library").replaceChildren(byId("library").options[0], ...options);
  for (const { name, yaml } of library) addRival(name, yaml, name === "auto");
}

byId("example").addEventListener("change", ({ target }) => target.value && openExample(target.value));
byId("library").addEventListener("change", ({ target }) => target.value && adopt(library[target.value].yaml));
