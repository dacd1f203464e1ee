// Buttons, fields, forms and tabs.

import { fill, h, newId } from "../core/dom.js";
import { icon } from "./icons.js";
import { errorNotice, loading, withCode } from "./widgets.js";

const TOAST_MS = { good: 3500, bad: 10_000 };

export function toast(text, tone = "good") {
  const element = h("div.toast", { class: tone }, withCode(text));
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}

/** Marked busy rather than disabled, which would take the keyboard's focus away. */
async function whileBusy(element, work, onError) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    element.ariaBusy = "false";
  }
}

export function button(label, work, style) {
  const onclick = () => whileBusy(element, work, (error) => toast(error.message, "bad"));
  const element = h("button.button", { type: "button", class: style, onclick }, label);
  return element;
}

export const iconButton = (name, label, onclick) =>
  h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

export const submit = (label) => h("button.button.primary", { type: "submit" }, label);

/** Shows what `work` throws below its fields. */
export function form(work, ...content) {
  const outlet = h("div", {});
  function onsubmit(event) {
    event.preventDefault();
    fill(outlet);
    whileBusy(element, work, (error) => fill(outlet, errorNotice(error)));
  }
  const element = h("form.stack", { onsubmit }, content, outlet);
  return element;
}

export const input = (attributes) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/** Options are `[value, label]`. */
export const select = (options, attributes = {}) =>
  h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value }, label)),
  );

export function field(label, control, hint) {
  control.id ||= newId();
  const note = hint && h("p.hint", { id: newId() }, typeof hint === "string" ? withCode(hint) : hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h(
    "div.field",
    { class: control.type === "checkbox" && "check" },
    h("label", { for: control.id }, label),
    control,
    note,
  );
}

/** A box that narrows a list, and keeps its text in the address. `render` gets a test for items, and the text. */
export function filtered(route, label, render) {
  const results = h("div", {});
  function show() {
    const words = box.value.toLowerCase().split(/\s+/);
    fill(
      results,
      render((text) => words.every((word) => text.toLowerCase().includes(word)), box.value),
    );
  }
  const box = input({
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: route.query.filter,
    oninput: show,
    onchange: () => route.remember({ filter: box.value }),
  });
  show();
  return h("div.stack.tight", {}, box, results);
}

/** Fills an element with what `load` gives, or with its error. */
export function later(load) {
  const outlet = h("div", {}, loading());
  load().then(
    (content) => fill(outlet, content),
    (error) => fill(outlet, errorNotice(error)),
  );
  return outlet;
}

/** A choice among views, given as `{ name: label }`. `onChoose` can return false to refuse one. */
export function switcher(label, views, chosen, onChoose, style = "segments") {
  const buttons = Object.entries(views).map(([name, text]) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(name === chosen), onclick: (event) => choose(name, event) },
      text,
    ),
  );
  function choose(name, { currentTarget }) {
    if (currentTarget.ariaPressed === "true" || onChoose(name) === false) return;
    for (const each of buttons) each.ariaPressed = String(each === currentTarget);
  }
  return h("div", { class: style, role: "group", "aria-label": label }, buttons);
}
