// The tabs of the results.

import { byId, markSelected, selectable } from "./dom.js";
import { update, watch } from "./state.js";

const buttons = [...byId("tabs").children];
const names = buttons.map((button) => button.dataset.tab);

function show(tab) {
  if (!names.includes(tab)) return update({ tab: names[0] });
  markSelected(byId("tabs"), names.indexOf(tab));
  for (const name of names) byId(`panel-${name}`).hidden = name !== tab;
}

for (const [index, name] of names.entries()) {
  buttons[index].id = `tab-${name}`;
  buttons[index].setAttribute("aria-controls", `panel-${name}`);
  byId(`panel-${name}`).setAttribute("aria-labelledby", `tab-${name}`);
}

watch(({ tab }) => [tab], show);
selectable(byId("tabs"), (index) => update({ tab: names[index] }));

addEventListener("keydown", (event) => {
  const tab = names[event.code.match(/^Digit(\d)$/)?.[1] - 1];
  if (!tab || !event.altKey || !event.shiftKey) return;
  event.preventDefault();
  update({ tab });
  byId(`tab-${tab}`).focus();
});
