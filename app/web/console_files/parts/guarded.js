// Buttons that give away rights. Another site can open their page under a double-click or a held key, so they wake
// only once the page has been in front for a moment.

import { button } from "./controls.js";

const PAUSE_MS = 700;
let timer;

function mark(isAsleep) {
  for (const each of document.querySelectorAll(".guarded")) each.ariaDisabled = String(isAsleep);
}

function sleep() {
  clearTimeout(timer);
  mark(true);
  if (document.hasFocus() && !document.hidden) timer = setTimeout(() => mark(false), PAUSE_MS);
}

for (const name of ["focus", "blur", "pageshow", "visibilitychange"]) addEventListener(name, sleep);

export function guardedButton(label, work, style) {
  const element = Object.assign(button(label, work, `guarded ${style}`), { ariaDisabled: "true" });
  const isStray = ({ detail }) => element.ariaDisabled === "true" || detail > 1;
  element.addEventListener("click", (event) => isStray(event) && event.stopImmediatePropagation(), { capture: true });
  element.addEventListener("keydown", (event) => event.repeat && event.key !== "Tab" && event.preventDefault());
  sleep();
  return element;
}
