// What each file that the user gives is for.

import { Problem } from "../api.js";
import { isScriptAlone } from "../scripts.js";

// More than this is sent as a file, and not put into an editor.
const LARGEST_TEXT_BYTES = 1 << 20;
const ROLES = [
  [/\.(onnx|mlirbc)$/i, "ir"],
  [/\.safetensors$/i, "weights"],
  [/\.npz$/i, "data"],
  [/\.(ya?ml|json)$/i, "strategy"],
  [/\.(mlir|txt)$/i, "text"],
];
const NAMES = { ir: "programs", weights: "files of weights", data: "files of inputs", strategy: "strategies" };

const refuse = (detail) => new Problem({ status: 422, detail });

/**
 * Each as {file, role}, and with its `text` if that goes into an editor. The role is the request's
 * field. Beside a model, a file with an unknown ending is its external data.
 */
export async function sorted(files, hasModel) {
  const isBesideModel = hasModel || files.some((file) => /\.onnx$/i.test(file.name));
  const found = await Promise.all(files.map((file) => sortOne(file, isBesideModel)));
  for (const [role, plural] of Object.entries(NAMES)) {
    const names = found.filter((it) => it.role === role).map(({ file }) => `\`${file.name}\``);
    if (names.length > 1) throw refuse(`${names.join(" and ")} are ${plural}\ngive only one of them`);
  }
  return found;
}

async function sortOne(file, isBesideModel) {
  if (/\.(pt2|pth?)$/i.test(file.name)) {
    const hint = "export it as ONNX, or drop the two files that `tilewright import` makes of a `.pt2` file";
    throw refuse(`\`${file.name}\` can run code when it is loaded, so a server loads no such file\n${hint}`);
  }
  const start = await file.slice(0, LARGEST_TEXT_BYTES).arrayBuffer().catch(() => {
    throw refuse(`\`${file.name}\` cannot be read\nif it is a folder, drop the files in it`);
  });
  const [, role] = ROLES.find(([ending]) => ending.test(file.name)) ?? [null, isBesideModel ? "external_data" : "text"];
  if (role !== "text" && role !== "strategy") return { file, role };
  const text = file.size <= LARGEST_TEXT_BYTES ? decoded(start) : undefined;
  if (role === "strategy" && text === undefined) {
    throw refuse(`\`${file.name}\` is no strategy\nsave it as UTF-8 text, of at most 1 MiB`);
  }
  // The server tells what any other program is by its content.
  return { file, text, role: role === "strategy" || isScriptAlone(text ?? "") ? "strategy" : "ir" };
}

function decoded(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return /[\0-\x08]/.test(text) ? undefined : text.replace(/\r\n?/g, "\n");
  } catch {
    return undefined;
  }
}
