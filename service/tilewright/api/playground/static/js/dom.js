// Builds elements. A string child is always a text node, so no text can become markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** The server's hints give the command line's option in parentheses, after the field that it sets. */
export const withoutOptions = (text) => text.replace(/ \(`--?[a-z][^`\n]*`\)/g, "");

/** A message of the server's, with what it puts in backticks set as code. */
export function message(text) {
  const parts = withoutOptions(text).split(/`([^`\n]+)`/);
  return el("span", { class: "message" }, parts.map((it, i) => (i % 2 ? el("code", {}, it) : it)));
}

export function section(title, ...children) {
  return el("section", {}, el("h3", {}, title), ...children);
}

export const note = (text) => el("p", { class: "quiet note" }, text);

let toastTimer;

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/** Makes the children of `list` one tab stop, in which a click or an arrow key selects. */
export function selectable(list, onSelect) {
  list.addEventListener("click", (event) => {
    const index = [...list.children].findIndex((item) => item.contains(event.target));
    if (index >= 0) onSelect(index);
  });
  list.addEventListener("keydown", (event) => {
    const items = [...list.children];
    const at = items.indexOf(event.target);
    const moves = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1 };
    const index = { ...moves, Home: 0, End: items.length - 1 }[event.key];
    if (!items[index] || event.altKey) return;
    event.preventDefault();
    onSelect(index);
    items[index].focus();
  });
}

export function markSelected(list, index) {
  [...list.children].forEach((item, i) => {
    item.setAttribute("aria-selected", i === index);
    item.tabIndex = i === index ? 0 : -1;
  });
}
