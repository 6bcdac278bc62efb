// Errors: marked on their lines, and listed under the editors.

import { Problem } from "./api.js";
import { byId, el, message } from "./dom.js";
import { editors } from "./workspace.js";

const TITLES = { ir: "Program", strategy: "Strategy" };

export function clearProblem() {
  show([]);
}

export function showProblem(problem) {
  if (!(problem instanceof Problem)) throw problem;
  if (problem.status === 401) {
    show([{ message: "This server needs a valid API key. Enter one at the top right." }]);
    byId("api-key").setAttribute("aria-invalid", true);
  } else {
    show(problem.diagnostics.length ? problem.diagnostics : [{ message: problem.message }]);
  }
}

function show(diagnostics) {
  byId("api-key").removeAttribute("aria-invalid");
  const marks = [...diagnostics, ...diagnostics.flatMap(opsNamedBy)];
  for (const [source, editor] of Object.entries(editors)) {
    editor.markErrors(marks.filter((it) => it.source === source && it.line));
  }
  const rows = diagnostics.map((it) => el("div", { class: "problem" }, place(it), message(it.message)));
  byId("problems").replaceChildren(...rows);
}

/** A step's refusal names the op as `at ir:LINE:COLUMN`. */
function opsNamedBy({ message }) {
  const places = [...message.matchAll(/ at ir:([1-9]\d*):([1-9]\d*)/g)];
  return places.map(([, line, column]) => ({ source: "ir", line: +line, column: +column, message }));
}

function place({ source, line, column }) {
  if (!line || !editors[source]) return el("span", {}, TITLES[source] ?? "Error");
  const label = `${TITLES[source]} ${[line, column].filter(Boolean).join(":")}`;
  return el("button", { onclick: () => editors[source].goTo(line, column) }, label);
}
