// Tells a transform script from YAML, by the rule of the server's `strategy/scripts.py`.

const SEQUENCE = /\btransform\.(named_sequence|sequence|with_pdl_patterns)\b/;
const MLIR = /^\s*(module\b|func\.func\b|(%[^=\n]*= *)?transform\.\w)/;
const YAML_KEY = /(?<![\w%@.])(steps|kernels)["']?\s*:/;

export function isScript(strategy) {
  const code = strategy.replace(/\/\/.*/g, "");
  return (SEQUENCE.test(code) || MLIR.test(code)) && !YAML_KEY.test(code);
}

export const holdsScript = (mlir) => SEQUENCE.test(mlir.replace(/\/\/.*/g, ""));

/** A script with no program beside it. */
export const isScriptAlone = (text) => holdsScript(text) && !/^\s*"?func\.func\b/m.test(text);
