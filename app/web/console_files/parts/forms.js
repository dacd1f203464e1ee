// Forms: on a page, where their changes outlast a visit elsewhere, and in a dialog.

import { fill, h } from "../core/dom.js";
import { draft, dropDraft, markUnsaved } from "../core/memory.js";
import { button, submit, whileBusy } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { icon } from "./icons.js";
import { errorNotice } from "./widgets.js";

/** Shows what `work` throws below its fields. Give a control the `name` of its field in the API. */
export function form(work, ...content) {
  const outlet = h("div", {});
  function onsubmit(event) {
    event.preventDefault();
    fill(outlet);
    const onError = (error) =>
      fill(
        outlet,
        errorNotice(error, (text) => inOwnWords(text, element)),
      );
    whileBusy(element, work, (error) => onError(error).scrollIntoView({ block: "nearest" }));
  }
  const element = h("form.stack", { onsubmit }, content, outlet);
  return element;
}

/** Where a message names a field of the API, such as `auth.default.tokenUrl`, it gets the label of that control. */
const inOwnWords = (text, element) =>
  text.replace(/`(?:[^`]*\.)?(\w+)`/g, (whole, name) => {
    const label = element.elements.namedItem(name)?.labels?.[0]?.textContent;
    return label ? `“${label}”` : whole;
  });

/** A form in a dialog, which closes once `work` succeeds. With something entered, Back and one Escape leave it open. */
export function formDialog(title, verb, work, ...content) {
  async function finish() {
    await work();
    dialog.close();
  }
  const cancel = button("Cancel", () => dialog.close());
  const dialog = openDialog(title, form(finish, content, h("div.actions.end", {}, cancel, submit(verb))));
  dialog.addEventListener("input", () => dialog.classList.add("stays"));
  return dialog;
}

/** Rows that can be added and removed. `row(item, label, remove)` gives `{ element, read }`, as this does. */
export function rowsEditor(noun, items, blank, row) {
  const rows = h("div.stack.tight", {});
  const readers = new Set();
  let made = 0;

  function add(item) {
    const { element, read } = row(item, `${noun} ${++made}`, () => {
      readers.delete(read);
      element.remove();
      adder.focus();
    });
    readers.add(read);
    rows.append(element);
    return element;
  }
  const addBlank = () => add(blank).querySelector("input").focus();
  const adder = button([icon("plus"), `Add a ${noun.toLowerCase()}`], addBlank, "small adder");
  items.forEach(add);
  return { element: h("div.stack.tight", {}, rows, adder), read: () => [...readers].map((read) => read()) };
}

/**
 * A form over stored values. `controls` has one for each, by name, showing what is stored now.
 * `save(values, seen)` gets only those that were changed, and what `stored(name)` gave when each change was begun.
 */
export function editingForm({ name: draftName, controls, stored, verb, save, reload }, ...content) {
  const edits = draft(draftName, () => new Map());
  const shown = new Map(Object.entries(controls).map(([name, control]) => [name, valueOf(control)]));
  const state = h("span.details", {}, h("span", {}, "Not saved yet"), button("Discard", discard, "small"));

  function noteEdits() {
    for (const [name, control] of Object.entries(controls)) {
      const value = valueOf(control);
      if (value === shown.get(name)) edits.delete(name);
      else edits.set(name, { seen: stored(name), ...edits.get(name), value });
    }
    state.hidden = edits.size === 0;
    markUnsaved(draftName, edits.size > 0);
  }
  function discard() {
    dropDraft(draftName);
    return reload();
  }
  async function work() {
    const each = (part) => Object.fromEntries([...edits].map(([name, edit]) => [name, edit[part]]));
    try {
      await save(each("value"), each("seen"));
    } catch (error) {
      if (error.reason === "not_as_expected") fill(conflict, button("Show what is stored now", compare, "small"));
      throw error;
    }
    await discard();
  }
  /** Keeps the changes, and bases them on what is stored now. */
  function compare() {
    for (const edit of edits.values()) Object.assign(edit, { isCompared: true });
    return reload();
  }

  const conflict = h("span", {});
  const differences = [];
  for (const [name, edit] of edits) {
    const control = controls[name];
    if (!control) {
      edits.delete(name);
      continue;
    }
    control[control.type === "checkbox" ? "checked" : "value"] = edit.value;
    if (edit.isCompared && JSON.stringify(edit.seen) !== JSON.stringify(stored(name))) differences.push(name);
    if (edit.isCompared) Object.assign(edit, { seen: stored(name), isCompared: false });
  }
  const element = form(work, content, h("div.actions", {}, submit(verb), state, conflict));
  for (const name of differences) controls[name].closest(".field").append(storedNow(shown.get(name)));
  element.addEventListener("input", noteEdits);
  noteEdits();
  return element;
}

const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value.trim());

function storedNow(value) {
  const text = typeof value === "boolean" ? (value ? "on" : "off") : value || "nothing";
  return h("p.hint.changed", {}, "Someone else stored ", h("code", {}, text), ". Saving replaces that.");
}
