// Errors: marked on their lines, and listed under the editors for as long as they hold.

import { byId, el, message } from "./dom.js";
import { currentAnswer, lastAnswer } from "./live.js";
import { isSameWork } from "./requests.js";
import { state, watch } from "./state.js";
import { editors } from "./workspace.js";

const TITLES = { ir: "Program", strategy: "Strategy" };

export function diagnosticsOf(problem) {
  if (problem.status !== 401) return problem.diagnostics.length ? problem.diagnostics : [{ message: problem.message }];
  const need = "This server needs a valid API key";
  return [{ message: state.key ? `${need}, and does not know this one.` : `${need}. Enter one at the top right.` }];
}

function jobProblem(panel) {
  const job = state.jobs[panel];
  // Whether the key is right by now shows in the answers to the typing.
  const holds = job?.problem && job.problem.status !== 401 && isSameWork(job.draft, state.draft);
  return holds ? job.problem : job?.setback;
}

function show(...problems) {
  const all = problems.filter(Boolean).flatMap(diagnosticsOf);
  const diagnostics = [...new Map(all.map((it) => [JSON.stringify(it), it])).values()];
  byId("api-key").ariaInvalid = problems.some((it) => it?.status === 401);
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

// The last answer's error stays while the next is on its way, or the list would jump with each key.
watch(({ tab }) => [(currentAnswer() ?? lastAnswer())?.problem, jobProblem(tab)], show);
