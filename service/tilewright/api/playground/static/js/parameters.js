// A field for each parameter that the two texts mention.

import { byId, el } from "./dom.js";

const BUILT_IN = ["threads", "lanes", "host_mr", "host_nr"];

// Values outlive their fields, so that a name that is being retyped does not lose its value.
let values = new Map();
let shown = [];

export function setParameters(given) {
  values = new Map(Object.entries(given).map(([name, value]) => [name, String(value)]));
  shown = [];
  byId("params").replaceChildren();
}

/** As typed, and only those that the texts mention. */
export function typedParameters() {
  const typed = shown.map(([name]) => [name, values.get(name)?.trim()]);
  return Object.fromEntries(typed.filter(([, value]) => value));
}

export function showParameters(ir, strategy) {
  const code = strategy.replace(/(^|\s)#.*/g, "");
  const names = new Set([
    ...mentions(ir.replace(/\/\/.*/g, ""), /\$\{([A-Za-z_]\w*)\}/g),
    ...mentions(code, /[:[,-]\s*\$([A-Za-z_]\w*)/g),
  ]);
  const wanted = [...names].filter((name) => !BUILT_IN.includes(name));
  const fields = wanted.map((name) => [name, declaredValue(code, name)]);
  if (JSON.stringify(fields) === JSON.stringify(shown)) return;
  shown = fields;
  byId("params").replaceChildren(...fields.map(field));
}

const mentions = (text, pattern) => [...text.matchAll(pattern)].map((found) => found[1]);

/** Only a hint for the empty field: the server reads the YAML. */
function declaredValue(strategy, name) {
  const block = strategy.match(/^params:.*(\n\s.*)*/m)?.[0] ?? "";
  return block.match(new RegExp(`[\\s{,]${name}: +([\\w$.-]+)`))?.[1] ?? "";
}

function field([name, placeholder]) {
  const input = el("input", {
    value: values.get(name) ?? "",
    placeholder,
    size: Math.max(4, placeholder.length),
    oninput: () => values.set(name, input.value),
  });
  return el("label", { class: "field" }, el("span", {}, name), input);
}
