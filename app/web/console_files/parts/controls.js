// Buttons, fields, tabs and toasts.

import { href } from "../core/address.js";
import { advise } from "../core/advice.js";
import { fill, h, newId } from "../core/dom.js";
import { icon } from "./icons.js";
import { errorNotice, loading, withCode } from "./widgets.js";

const TOAST_MS = { good: 3500, warn: 10_000, bad: 10_000 };

export function toast(text, tone = "good") {
  const element = h("div.toast", { class: tone }, withCode(text));
  const toasts = document.getElementById("toasts");
  toasts.append(element);
  // Opened anew, so that it is above any dialog.
  toasts.togglePopover(false);
  toasts.togglePopover(true);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}

/** Marked busy rather than disabled, which would take the keyboard's focus away. */
export async function whileBusy(element, work, onError) {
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
  const onclick = () => whileBusy(element, work, (error) => toast(advise(error).text, "bad"));
  const element = h("button.button", { type: "button", class: style, onclick }, label);
  return element;
}

export const iconButton = (name, label, onclick) =>
  h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

export const submit = (label) => h("button.button.primary", { type: "submit" }, label);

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

/** A choice that is kept in the address's query, under `name`. */
export const querySelect = (route, name, label, options, value = route.query[name] ?? "") =>
  select(options, {
    id: name,
    "aria-label": label,
    value,
    onchange: ({ target }) => route.go(href(route.path.join("/"), { ...route.query, [name]: target.value })),
  });

/** Links to the `tabs` of the page at `path`, each `[name, label, render]`. Gives the bar, then the open tab. */
export function tabBar(route, path, tabs) {
  const open = tabs.find(([name]) => name === route.query.tab) ?? tabs[0];
  const link = ([tab, label]) =>
    h("a", { id: `tab-${tab}`, href: href(path, { tab }), "aria-current": tab === open[0] && "page" }, label);
  return [h("nav.tabs", { "aria-label": "Sections" }, tabs.map(link)), open];
}

/** A field that hides what is typed, and that the browser does not fill with a saved password. */
export const secretInput = (attributes) => input({ type: "password", autocomplete: "new-password", ...attributes });

/** Fields that few people need. */
export const moreOptions = (isOpen, ...content) =>
  h("details", { open: isOpen }, h("summary", {}, "More options"), h("div.stack", {}, content));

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
