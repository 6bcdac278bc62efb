// The words that may stand at a place in a strategy: from its JSON Schema, and from the program.

import { currentReading, isReadByServer } from "../reading.js";
import { state } from "../state.js";
import { ITEM } from "./nesting.js";

// Steps make these, so they can be matched whatever the program holds.
const MADE_OPS = ["linalg.copy", "linalg.fill", "linalg.generic"];

/** The forms that a schema allows, with references followed. */
function forms(schema) {
  if (schema?.$ref) return forms(state.schema.$defs[schema.$ref.split("/").at(-1)]);
  if (schema?.anyOf) return schema.anyOf.flatMap(forms);
  return schema && typeof schema === "object" ? [schema] : [];
}

function formsAt(path) {
  const inside = (form, key) => (key === ITEM ? form.items : (form.properties?.[key] ?? form.additionalProperties));
  return path.reduce((found, key) => found.flatMap((form) => forms(inside(form, key))), forms(state.schema));
}

const plain = (labels) => [...new Set(labels)].map((label) => ({ label: String(label) }));
const captures = (text, pattern) => [...text.matchAll(pattern)].map((found) => found[1]);

export function keysAt(path) {
  const isKernel = path.length === 1 && path[0] === "kernels";
  const kernels = isKernel ? Object.values(state.live.answers).flatMap((it) => it.result?.kernels ?? []) : [];
  const entries = formsAt(path).flatMap((form) => Object.entries(form.properties ?? {}));
  const keys = entries.map(([label, it]) => ({ label, info: it.description ?? forms(it)[0]?.description }));
  const all = [...keys.filter(({ label }) => !label.startsWith("$")), ...plain(kernels.map((it) => it.name))];
  return all.map((it) => ({ ...it, apply: `${it.label}: ` }));
}

export function valuesAt(path) {
  const fixed = formsAt(path).flatMap((form) => form.enum ?? (form.type === "boolean" ? [true, false] : []));
  return plain([...fixed, ...namesAt(path.filter((key) => key !== ITEM))]);
}

function namesAt(keys) {
  const read = isReadByServer(state.draft) && currentReading()?.result;
  const program = read ? read.input_ir : state.draft.ir.replace(/\/\/.*/g, "");
  const [outer, key] = [undefined, ...keys].slice(-2);
  if (key === "match" || (outer === "match" && key === "op")) {
    return [...captures(program, /(?:^|=)\s*"?([a-z_]+\.[\w.]+)/gm), ...MADE_OPS];
  }
  if (outer === "match" && key === "name") {
    if (read) return captures(read.input_outline, / {2}%([^\s]+)/g);
    const results = captures(program, /%([A-Za-z_]\w*)(?::\d+)? = (?:linalg|tensor|scf)\./g);
    return [...results, ...captures(program, /loc\("([\w./-]+)"\)/g)];
  }
  if (outer === "match" && key === "function") return captures(program, /func\.func (?:\w+ )?@(\w+)/g);
  const takesLibrary = outer === "kernels" || (outer === "use" && key === "strategy");
  return takesLibrary ? state.library.map((it) => it.name) : [];
}
