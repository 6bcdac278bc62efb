// What a draft asks of the server. Nothing here looks at the page.

import { Problem } from "./api.js";
import { sections } from "./declarations.js";
import { holdsScript, isScript } from "./scripts.js";

const BUILT_IN = /^(threads|lanes|host_\w+)$/;
const IN_MLIR = /\$\{([A-Za-z_]\w*)\}/g;

const mlirCode = (text) => text.replace(/\/\/.*/g, "");
const yamlCode = (text) => text.replace(/(^|\s)#.*/g, "");

function mentions(text, pattern) {
  const names = [...text.matchAll(pattern)].map((found) => found[1]);
  return names.filter((name) => !BUILT_IN.test(name));
}

/** The file that stands in for the program's text, if there is one. */
export const programFile = ({ files }) => files.find((file) => file.role === "ir");

export function programNames({ ir, sizes }) {
  return [...sizes, ...mentions(mlirCode(ir), IN_MLIR), ...(/^\/\/ -----/m.test(ir) ? ["piece"] : [])];
}

export function strategyNames(strategy) {
  return isScript(strategy) ? mentions(mlirCode(strategy), IN_MLIR) : mentions(yamlCode(strategy), /\$\{?([A-Za-z_]\w*)/g);
}

export const parameterNames = (draft) => [...new Set([...programNames(draft), ...strategyNames(draft.strategy)])];

/** The values that are filled in, of those names. */
export function only(params, names) {
  const typed = Object.entries(params).map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(typed.filter(([name, value]) => value && names.includes(name)));
}

/** The values that belong to a strategy, and not to the draft's program. */
export function ownParams({ strategy, params }, draft) {
  const ofProgram = programNames(draft);
  return only(params, strategyNames(strategy).filter((name) => !ofProgram.includes(name)));
}

/** Without one, the server runs the program's own transform script, or else `auto`. */
export const givenStrategy = (strategy) => (yamlCode(strategy).trim() ? strategy : undefined);

export const isUnderScript = ({ ir, strategy }) => (givenStrategy(strategy) ? isScript(strategy) : holdsScript(ir));

export const scalars = (params) => Object.fromEntries(Object.entries(params).map(([name, it]) => [name, scalar(it)]));

const blobOf = ({ files }, role) => files.find((file) => file.role === role)?.blob;

function programRequest(draft) {
  const external = draft.files.filter((file) => file.role === "external_data");
  return {
    ir: blobOf(draft, "ir") ?? draft.ir,
    weights: blobOf(draft, "weights"),
    external_data: external.length ? Object.fromEntries(external.map((file) => [file.name, file.blob])) : undefined,
    entry: draft.entry.trim() || undefined,
    kernel: draft.kernel || undefined,
  };
}

export function transformRequest(draft) {
  return {
    ...programRequest(draft),
    strategy: givenStrategy(draft.strategy),
    params: scalars(only(draft.params, parameterNames(draft))),
    threads: draft.threads.trim() ? scalar(draft.threads.trim()) : undefined,
    target: draft.target || undefined,
  };
}

/** For the program alone: of the strategy, only what is needed to read it. */
export function readingRequest(draft) {
  const strategy = `${sections((draft.whole ?? draft).strategy, ["params", "ops"])}steps: []`;
  return { ...transformRequest({ ...draft, strategy }), emit: ["steps", "outline"] };
}

export function runRequest(draft) {
  const request = { ...transformRequest(draft), verify: draft.isTrusted ? false : undefined };
  // A kernel has other arguments than its program.
  if (draft.kernel) return request;
  try {
    return { ...request, data: blobOf(draft, "data"), inputs: draft.inputs.trim() ? JSON.parse(draft.inputs) : undefined };
  } catch (error) {
    throw new Problem({ status: 422, detail: `\`inputs\` is not JSON: ${error.message}` });
  }
}

/** `contestants` are {name, strategy, params}. Of the draft's fields, only the program's hold for all. */
export function compareRequest(draft, contestants) {
  const { strategy, ...shared } = runRequest(draft);
  const byName = (value) => Object.fromEntries(contestants.map((it) => [it.name, value(it)]));
  return {
    ...shared,
    params: scalars(only(draft.params, programNames(draft))),
    strategies: byName((it) => givenStrategy(it.strategy) ?? "auto"),
    strategy_params: byName((it) => scalars(ownParams(it, draft))),
  };
}

/** The server converts for a program only if that is all in its text. */
export function convertRequest(draft) {
  const { ir, strategy, params, threads, target } = transformRequest(draft);
  const request = { strategy, to: isUnderScript(draft) ? "yaml" : "transform", threads, target };
  const isAllText = !draft.kernel && !draft.files.some((file) => file.role !== "data");
  return isAllText ? { ...request, program: ir, params } : { ...request, params: scalars(ownParams(draft, draft)) };
}

const agreeOn = (aspect) => (one, other) => one === other || JSON.stringify(aspect(one)) === JSON.stringify(aspect(other));

/** Whether what was measured for one draft holds for the other. */
export const isSameWork = agreeOn((it) => [transformRequest(it), it.inputs.trim(), blobOf(it, "data"), it.isTrusted]);

/** Whether two drafts have the same kernels. */
export const isSameProgram = agreeOn((it) => [programRequest(it), only(it.params, programNames(it))]);

/** A number or a boolean if it reads as one. A number keeps its spelling: `1.0` is no `1`. */
export function scalar(text) {
  const isLiteral = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/.test(text);
  return isLiteral ? JSON.rawJSON(text) : text;
}
