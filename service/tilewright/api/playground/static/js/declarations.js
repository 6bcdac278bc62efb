// Reads and rewrites parts of a strategy's text, and leaves the rest as it was typed.

import { yaml } from "../vendor/codemirror.js";

const { parser } = yaml().language;

/** The entries of a YAML mapping, by key, as syntax nodes. */
function entries(text, mapping) {
  const pairs = mapping?.getChildren("Pair").filter((pair) => pair.getChild("Key")) ?? [];
  return new Map(pairs.map((pair) => [unquoted(text, pair.getChild("Key")), pair]));
}

const unquoted = (text, node) => text.slice(node.from, node.to).replace(/^(["'])(.*)\1$/, "$2");
const mappingIn = (node) => node?.getChild("BlockMapping") ?? node?.getChild("FlowMapping");
const scalarIn = (pair) => pair?.getChild("Literal") ?? pair?.getChild("QuotedLiteral");
const topLevel = (text) => entries(text, mappingIn(parser.parse(text).topNode.getChild("Document")));
const block = (text, name) => entries(text, mappingIn(topLevel(text).get(name)));

export const searchedNames = (text) => [...block(text, "search").keys()];

/** By name, each value as it is written. */
export function declaredValues(text) {
  const scalars = [...block(text, "params")].map(([name, pair]) => [name, scalarIn(pair)]);
  return new Map(scalars.map(([name, node]) => [name, node ? unquoted(text, node) : ""]));
}

/** For a strategy with `search`. Null where an anchor or an alias stands in the way. */
export function withValue(text, name, value) {
  const top = topLevel(text);
  const written = /^[\w.+-]+$/.test(value) ? value : JSON.stringify(value);
  const entry = `${name}: ${written}`;
  if (!top.has("params")) return insertBefore(text, top.get("search"), `params: {${entry}}`);
  const mapping = mappingIn(top.get("params"));
  const pairs = entries(text, mapping);
  if (pairs.has(name)) {
    const old = scalarIn(pairs.get(name));
    return old && text.slice(0, old.from) + written + text.slice(old.to);
  }
  if (pairs.size) return insertBefore(text, mapping.getChild("Pair"), entry);
  return mapping ? `${text.slice(0, mapping.from)}{${entry}}${text.slice(mapping.to)}` : null;
}

/** Those of the top-level keys that are there, with their values, a line or more each. */
export function sections(text, names) {
  const pairs = [...topLevel(text)].filter(([name]) => names.includes(name));
  return pairs.map(([, pair]) => `${text.slice(pair.from, pair.to).trimEnd()}\n`).join("");
}

/** For a strategy that is `auto`, or has `kernels`. Null where it is not in block style. */
export function withKernel(text, name, steps) {
  const entry = `${/^\w+$/.test(name) ? name : JSON.stringify(name)}:\n${indented(`  ${steps.trimEnd()}`, 2)}`;
  const section = `kernels:\n  ${indented(entry, 2)}`;
  const top = topLevel(text);
  if (!top.size) return `${(text.match(/^\s*#.*\n?/gm) ?? []).map((line) => `${line.trim()}\n`).join("")}${section}\n`;
  if ([...top.values()][0].parent.name !== "BlockMapping") return null;
  if (!top.has("kernels")) return top.has("steps") ? replaced(text, top.get("steps"), section) : null;
  const mapping = top.get("kernels").getChild("BlockMapping");
  if (!mapping) return null;
  const old = entries(text, mapping).get(name);
  if (old && /[&*]\w/.test(text.slice(old.from, old.to))) return null;
  return old ? replaced(text, old, entry) : insertBefore(text, mapping.getChild("Pair"), entry);
}

const columnOf = (text, node) => node.from - text.slice(0, node.from).lastIndexOf("\n") - 1;

/** All lines but the first. */
const indented = (lines, columns) => lines.replaceAll("\n", `\n${" ".repeat(columns)}`);

function replaced(text, pair, entry) {
  const end = pair.from + text.slice(pair.from, pair.to).trimEnd().length;
  return text.slice(0, pair.from) + indented(entry, columnOf(text, pair)) + text.slice(end);
}

function insertBefore(text, pair, entry) {
  const separator = pair.parent.name === "FlowMapping" ? ", " : "\n";
  return text.slice(0, pair.from) + indented(entry + separator, columnOf(text, pair)) + text.slice(pair.from);
}
