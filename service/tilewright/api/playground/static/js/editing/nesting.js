// What encloses the cursor in YAML that is half written, where a parser would give up.

export const ITEM = Symbol("item of a list");

const QUOTED = /"(?:[^"\\]|\\.)*"|'[^']*'/.source;
const TOKEN = new RegExp(
  [
    /(?<comment>(?<!\S)#.*)/.source,
    /(?<dash>(?<=^[ -]*)-(?= |$))/.source,
    `(?<key>${QUOTED}|[\\w.*$-]+):(?= |$)`,
    /(?<text>(?<=: +)[|>][-+\d]*(?= *$))/.source,
    /(?<sign>[[\]{},])/.source,
    `${QUOTED}|[^\\s[\\]{},]+`,
  ].join("|"),
  "g",
);

/**
 * From the text before the cursor: its `levels`, outermost first, and the kind of the `last` token
 * of its line. A level has a `key` unless one is due, and a `column` unless it is in brackets.
 */
export function nesting(before) {
  const levels = [];
  const lines = before.split("\n");
  let last;
  for (const [index, line] of lines.entries()) {
    if (index < lines.length - 1 && /^\s*(#|$)/.test(line)) continue;
    closeLevels(levels, line);
    last = undefined;
    if (levels.at(-1)?.isText) last = "prose";
    else for (const token of line.matchAll(TOKEN)) last = read(levels, token);
  }
  return { levels, last };
}

export const isInBrackets = (level) => level !== undefined && level.column === undefined;

function closeLevels(levels, line) {
  const column = line.search(/\S|$/);
  const isItem = /^ *-( |$)/.test(line);
  // A bracket that was left open ends where the next step or section starts.
  while (isInBrackets(levels.at(-1)) && (isItem || column === 0)) levels.pop();
  // A list may stand in the column of its own key.
  const holds = (level) => level.column < column || (level.column === column && isItem && level.key !== ITEM);
  while (levels.length && !isInBrackets(levels.at(-1)) && !holds(levels.at(-1))) levels.pop();
}

function read(levels, { groups: { comment, dash, key, text, sign }, index: column }) {
  const inner = levels.at(-1);
  if (comment) return "prose";
  if (dash) {
    levels.push({ column, key: ITEM });
    return "dash";
  }
  if (key) {
    const name = key.replace(/^["']|["']$/g, "");
    if (!isInBrackets(inner)) levels.push({ column, key: name });
    else if (inner.key !== ITEM) inner.key = name;
    return "key";
  }
  if (text && inner) {
    inner.isText = true;
    return "key";
  }
  if (sign === "{") levels.push({});
  else if (sign === "[") levels.push({ key: ITEM });
  else if (sign === "," && isInBrackets(inner) && inner.key !== ITEM) delete inner.key;
  else if (sign && sign !== "," && isInBrackets(inner)) levels.pop();
  return sign && "{[,".includes(sign) ? "opening" : "value";
}
