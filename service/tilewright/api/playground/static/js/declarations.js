// Reads and rewrites the `params` of a strategy's text, and leaves the rest as it was typed.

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

function insertBefore(text, pair, entry) {
  const column = pair.from - text.slice(0, pair.from).lastIndexOf("\n") - 1;
  const separator = pair.parent.name === "FlowMapping" ? ", " : `\n${" ".repeat(column)}`;
  return text.slice(0, pair.from) + entry + separator + text.slice(pair.from);
}
