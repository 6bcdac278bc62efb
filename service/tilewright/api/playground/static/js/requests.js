// What a draft asks of the server. Nothing here looks at the page.

import { Problem } from "./api.js";

const BUILT_IN = ["threads", "lanes", "host_mr", "host_nr", "host_i8_mr", "host_vnni"];

const withoutComments = (strategy) => strategy.replace(/(^|\s)#.*/g, "");

function mentions(text, pattern) {
  const names = [...text.matchAll(pattern)].map((found) => found[1]);
  return names.filter((name) => !BUILT_IN.includes(name));
}

export const programNames = (ir) => mentions(ir.replace(/\/\/.*/g, ""), /\$\{([A-Za-z_]\w*)\}/g);

export const strategyNames = (strategy) => mentions(withoutComments(strategy), /\$([A-Za-z_]\w*)/g);

export const parameterNames = ({ ir, strategy }) => [...new Set([...programNames(ir), ...strategyNames(strategy)])];

/** The values that are filled in, of those names. */
export function only(params, names) {
  const typed = Object.entries(params).map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(typed.filter(([name, value]) => value && names.includes(name)));
}

/** The values that belong to the strategy, and not to the program. */
export function ownParams({ strategy, params }, ir) {
  const ofProgram = programNames(ir);
  return only(params, strategyNames(strategy).filter((name) => !ofProgram.includes(name)));
}

export const strategyText = (strategy) => (withoutComments(strategy).trim() ? strategy : "auto");

export const scalars = (params) => Object.fromEntries(Object.entries(params).map(([name, it]) => [name, scalar(it)]));

export function transformRequest(draft) {
  return {
    ir: draft.ir,
    strategy: strategyText(draft.strategy),
    params: scalars(only(draft.params, parameterNames(draft))),
    threads: draft.threads.trim() ? scalar(draft.threads.trim()) : undefined,
    target: draft.target.trim() || undefined,
    entry: draft.entry.trim() || undefined,
  };
}

export function runRequest(draft) {
  try {
    return { ...transformRequest(draft), inputs: draft.inputs.trim() ? JSON.parse(draft.inputs) : undefined };
  } catch (error) {
    throw new Problem({ status: 422, detail: `\`inputs\` is not JSON: ${error.message}` });
  }
}

/** Whether what was measured for one draft holds for the other. */
export function isSameWork(one, other) {
  const work = (draft) => JSON.stringify([transformRequest(draft), draft.inputs.trim()]);
  return one === other || work(one) === work(other);
}

/** A number or a boolean if it reads as one. A number keeps its spelling: `1.0` is no `1`. */
export function scalar(text) {
  const isLiteral = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/.test(text);
  return isLiteral ? JSON.rawJSON(text) : text;
}
