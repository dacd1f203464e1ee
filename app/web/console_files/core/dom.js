// Builds elements. A child that is not a node becomes a text node, so no string is ever read as markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("a.button.primary", { href, onclick }, "Label")`. False, null and undefined are left out. */
export const h = (selector, attributes, ...children) =>
  build((tag) => document.createElement(tag), selector, attributes, children);

export const svg = (selector, attributes, ...children) =>
  build((tag) => document.createElementNS(SVG, tag), selector, attributes, children);

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  return element;
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;

function build(create, selector, attributes, children) {
  const [tag, ...classes] = selector.split(".");
  const element = fill(create(tag), children);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value") element.value = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  return element;
}
