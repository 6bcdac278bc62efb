// Errors: marked on their lines, and listed under the editors for as long as they hold.

import { currentConversion } from "./conversion.js";
import { byId, el, message, withoutOptions } from "./dom.js";
import { slotOf } from "./jobs.js";
import { currentAnswer, lastAnswer } from "./live.js";
import { currentReading, isReadByServer } from "./reading.js";
import { isSameWork } from "./requests.js";
import { state, watch } from "./state.js";
import { editors } from "./workspace.js";

const TITLES = { ir: "Program", strategy: "Strategy" };
const OWN_HINTS = [
  [/(?<= is missing\n)(put it beside the model|give its safetensors file).*/, "drop the file that has it on the page"],
  [/^give it as `program`$/m, "so it converts only beside a whole program that is all in the editor"],
];

export function diagnosticsOf(problem) {
  if (problem.status === 401) {
    const need = "This server needs a valid API key";
    return [{ message: state.key ? `${need}, and does not know this one.` : `${need}. Enter one at the top right.` }];
  }
  const diagnostics = problem.diagnostics.length ? problem.diagnostics : [{ message: problem.message }];
  return diagnostics.map((it) => ({ ...it, message: forThisPage(it.message) }));
}

/** Files and programs come here in another way than the server's hints know of. */
function forThisPage(text) {
  const gone = state.draft.files.find((file) => text.includes(`no blob ${file.blob.replace("blob:", "")}`));
  if (gone) return `the server does not have \`${gone.name}\`: it expired, or is another API key's\ndrop it again`;
  return OWN_HINTS.reduce((sofar, [theirs, ours]) => sofar.replace(theirs, ours), withoutOptions(text));
}

function jobProblem(tab) {
  const job = state.jobs[slotOf(tab)];
  // Whether the key is right by now shows in the answers to the typing.
  const holds = job?.problem && job.problem.status !== 401 && isSameWork(job.draft, state.draft);
  return holds ? job.problem : job?.setback;
}

/** The server stops at a fault in the strategy, so the program's come from reading it alone. */
function programProblem() {
  const problem = currentReading()?.problem;
  return problem?.diagnostics.some((it) => it.source === "strategy") ? undefined : problem;
}

/** The lines of a program count in its text, which is not on screen beside a file or a kernel. */
const editorOf = (source) => (source === "ir" && isReadByServer(state.draft) ? undefined : editors[source]);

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
  if (!line || !editorOf(source)) return el("span", {}, TITLES[source] ?? "Error");
  const label = `${TITLES[source]} ${[line, column].filter(Boolean).join(":")}`;
  return el("button", { onclick: () => editors[source].goTo(line, column) }, label);
}

// The last answer's error stays while the next is on its way, or the list would jump with each key.
watch(
  ({ tab, intake, draft }) => [
    intake?.draft === draft ? intake.problem : undefined,
    programProblem(),
    (currentAnswer() ?? lastAnswer())?.problem,
    currentConversion()?.problem,
    jobProblem(tab),
  ],
  show,
);
