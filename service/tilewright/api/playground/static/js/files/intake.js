// From files to a running job: they are uploaded, become the draft, are read, and then run.
//
// `state.intake` has the `message` and `fraction` of files on their way, then the `file` that is
// being read, or else the `problem` that stopped the `files`.

import { Problem } from "../api.js";
import { toast } from "../dom.js";
import { draftOf } from "../draft.js";
import { bytes } from "../format.js";
import { goTo } from "../history.js";
import { runPanel } from "../panels/run.js";
import { currentReading } from "../reading.js";
import { programFile } from "../requests.js";
import { editDraft, state, update, watch } from "../state.js";
import { adopt } from "../workspace.js";
import { sorted } from "./sorting.js";
import { upload } from "./upload.js";

let pending;

export function stopIntake() {
  pending?.abort();
  update({ intake: null });
}

export async function takeIn(files) {
  stopIntake();
  const { signal } = (pending = new AbortController());
  try {
    const found = await sorted(files, Boolean(programFile(state.draft)));
    const stored = await uploadAll(found.filter((it) => it.text === undefined), signal);
    if (!signal.aborted) use(found, stored);
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    if (!signal.aborted) update({ intake: { problem, files, draft: state.draft } });
  }
}

async function uploadAll(found, signal) {
  const stored = [];
  for (const { file, role } of found) {
    const tell = (sent) => {
      const message = `sending ${file.name}: ${bytes(sent)} of ${bytes(file.size)}`;
      if (!signal.aborted) update({ intake: { message, fraction: sent / file.size } });
    };
    tell(0);
    stored.push({ role, name: file.name, size: file.size, blob: await upload(file, tell, signal) });
  }
  return stored;
}

/** A new program starts a new draft. Any other file joins the present one. */
function use(found, stored) {
  const [program, strategy] = ["ir", "strategy"].map((role) => found.find((it) => it.role === role));
  update({ intake: null });
  if (!program && !stored.length) return adopt(strategy.text);
  const { threads, target, whole } = state.draft;
  const base = program ? draftOf({ ir: program.text, threads, target }) : { ...state.draft, ...whole, kernel: "", whole: null };
  const replaces = (old) => (it) => it.role === old.role && (it.role !== "external_data" || it.name === old.name);
  const files = [...base.files.filter((old) => !stored.some(replaces(old))), ...stored];
  // The next answer may be a whole run away, and until then the last one's error would show.
  update({ live: { answers: {} } });
  goTo({ ...base, files, strategy: strategy?.text ?? base.strategy });
  if (programFile(state.draft)) update({ tab: "run", intake: { message: "reading the model", file: programFile(state.draft) } });
  else runPanel.start();
}

/** Whether there were any. A model with a dynamic size is one slow kernel, so each starts at 1. */
function bindNewSizes(open) {
  const { sizes, params } = state.draft;
  const names = open.filter((name) => !sizes.includes(name) && /^[A-Za-z_]\w*$/.test(name));
  if (!names.length) return false;
  editDraft({ sizes: [...sizes, ...names], params: { ...params, ...Object.fromEntries(names.map((name) => [name, "1"])) } });
  toast(`The model leaves ${names.join(", ")} open. Each is 1 until you change its field.`);
  return true;
}

function goOn(reading, awaited, file) {
  if (awaited && awaited !== file) return update({ intake: null });
  if (!file || !reading || reading.problem?.isPassing) return;
  if (reading.result && bindNewSizes(reading.result.open_sizes)) return;
  if (!awaited) return;
  update({ intake: null });
  if (reading.result) runPanel.start();
}

function retryWithKey() {
  const { problem, files, draft } = state.intake ?? {};
  if (problem?.status === 401 && draft === state.draft) takeIn(files);
}

watch(({ intake, draft }) => [currentReading(), intake?.file, programFile(draft)], goOn);
watch(({ key }) => [key], retryWithKey);
