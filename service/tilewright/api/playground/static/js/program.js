// The Program card: the user's text, or else what the server has read from a file or for a kernel.

import { byId } from "./dom.js";
import { Editor } from "./editing/editor.js";
import { mlir } from "./editing/languages.js";
import { currentReading, isReadByServer } from "./reading.js";
import { watch } from "./state.js";

const view = new Editor(byId("ir-read"), "Program as read", mlir);

/** Printed IR numbers its values anew, while `match` goes by the names in the whole program. */
function withNames({ input_ir: ir, input_outline: outline }) {
  const lines = ["Its ops, with the names that `match` takes:", ...outline.trimEnd().split("\n").map((it) => `  ${it}`)];
  return `${lines.map((line) => `// ${line}\n`).join("")}${ir}`;
}

function show(isRead, kernel, reading) {
  byId("ir").hidden = isRead;
  byId("ir-read").hidden = !isRead;
  byId("program-title").textContent = kernel ? "Kernel" : "Program";
  const doing = reading ? "as read; not editable" : "reading…";
  byId("program-kind").textContent = isRead ? (reading?.problem ? "not read" : doing) : "MLIR";
  const result = isRead && reading?.result;
  view.text = result ? (kernel ? withNames(result) : result.input_ir) : "";
}

watch(({ draft }) => [isReadByServer(draft), draft.kernel, currentReading()], show);
