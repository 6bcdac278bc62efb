// Highlighting. For each language, the first pattern that fits names the token.

import { Decoration, EditorView, StreamLanguage, yaml as plainYaml } from "../../vendor/codemirror.js";

function language(comment, rules) {
  return StreamLanguage.define({
    languageData: { commentTokens: { line: comment } },
    token(stream) {
      const rule = rules.find(([pattern]) => stream.match(pattern));
      if (!rule) stream.next();
      return rule?.[1] ?? null;
    },
  });
}

const STRING = [/^"(?:[^"\\]|\\.)*"?/, "string"];
const NUMBER = [/^-?(?:0x[\da-f]+|\d+(?:\.\d*)?(?:e[-+]?\d+)?)/i, "number"];
const WORD = [/^[\w.]+/, null];

export const mlir = language("//", [
  [/^\/\/.*/, "comment"],
  STRING,
  [/^\$\{\w*\}/, "atom"],
  [/^%[\w.-]+/, null],
  [/^[@^#!][\w.]+/, "labelName"],
  [/^(?:linalg|vector)\.[\w.]+/, "macroName"],
  [/^[a-z_]+\.[\w.]+/, "keyword"],
  [/^x?(?:memref|tensor|vector|index|b?f\d+|[su]?i\d+)\b/, "typeName"],
  [/^x(?=[\d?$])/, "typeName"],
  [/^(?:module|func|return|ins|outs|to|step|iter_args|else|affine_map|strided|dense)\b/, "keyword"],
  [/^\d+(?=x[\w?$])/, "number"],
  NUMBER,
  WORD,
]);

export const llvm = language(";", [
  [/^;.*/, "comment"],
  [/^%(?:"[^"]*"|[\w.$-]+)/, null],
  [/^[@!#](?:"[^"]*"|[\w.$-]+)|^[\w.$-]+:/, "labelName"],
  STRING,
  [/^(?:i\d+|half|bfloat|float|double|ptr|void|label|x)\b/, "typeName"],
  NUMBER,
  [/^[a-z_]+\b/, "keyword"],
  WORD,
]);

export const MULTIPLY_ADD = /^\t(?:vfn?m|vpdp|vpmadd|fml|[su]dot|fma\.|mma\.)[\w.]*/;

export const assembly = language("#", [
  [/^(?:# |\/\/).*/, "comment"],
  [/^[\w.$]+:|^\t?\.L[\w.$]+/, "labelName"],
  [/^\t\.\w.*/, "comment"],
  [MULTIPLY_ADD, "macroName"],
  [/^\t[a-z][\w.]*/, "keyword"],
  [/^%?(?:[xyz]mm|[kvqp]|r[ds]?)\d+\b/, "typeName"],
  NUMBER,
  WORD,
]);

const PARAMETER = Decoration.mark({ class: "tok-atom" });

const parameters = EditorView.decorations.compute(["doc"], ({ doc }) => {
  const found = [...doc.toString().matchAll(/\$\w+/g)];
  return Decoration.set(found.map((it) => PARAMETER.range(it.index, it.index + it[0].length)));
});

export const yaml = [plainYaml(), parameters];
