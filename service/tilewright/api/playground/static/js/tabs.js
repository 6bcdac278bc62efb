// The tabs of the results.

import { byId, markSelected, selectable } from "./dom.js";

const buttons = [...byId("tabs").children];
const names = buttons.map((button) => button.dataset.tab);
const listeners = [];
let current;

export const currentTab = () => current;

export const onTab = (listener) => listeners.push(listener);

export function showTab(name) {
  current = names.includes(name) ? name : names[0];
  markSelected(byId("tabs"), names.indexOf(current));
  for (const other of names) byId(`panel-${other}`).hidden = other !== current;
  listeners.forEach((listener) => listener());
}

for (const [index, name] of names.entries()) {
  buttons[index].id = `tab-${name}`;
  buttons[index].setAttribute("aria-controls", `panel-${name}`);
  byId(`panel-${name}`).setAttribute("aria-labelledby", `tab-${name}`);
}

selectable(byId("tabs"), (index) => showTab(names[index]));

addEventListener("keydown", (event) => {
  const name = names[event.code.match(/^Digit(\d)$/)?.[1] - 1];
  if (!name || !event.altKey || !event.shiftKey) return;
  event.preventDefault();
  showTab(name);
  byId(`tab-${name}`).focus();
});
