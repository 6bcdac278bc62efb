// Where a new line of a strategy starts.

import { Prec, indentService } from "../../vendor/codemirror.js";
import { ITEM, isInBrackets, nesting } from "./nesting.js";

const UNIT = 2;

/** Null keeps the indentation of the line before. */
function columnAfter(before) {
  const { levels, last } = nesting(before.replace(/ +#.*$/, ""));
  const [outer, inner] = [undefined, undefined, ...levels.filter((it) => !isInBrackets(it))].slice(-2);
  if (!inner || !last || last === "prose") return null;
  if (last === "key" || isInBrackets(levels.at(-1))) return inner.column + UNIT;
  // A step has one key, so what follows its value is the next step.
  return outer?.key === ITEM && inner.key !== ITEM ? outer.column : inner.column;
}

export const indentation = Prec.high(indentService.of(({ state }, position) => columnAfter(state.sliceDoc(0, position))));
