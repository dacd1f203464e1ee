// A form for a tool's arguments. What a form cannot express is edited as JSON, so no value is ever lost.
//
// An editor's `read()` gives only what was entered. Its `implied()`, if it has one, gives what it stands for when it is
// required and left blank: a constant, or an object of such. That is sent only inside something that is sent anyway.

import { fill, h } from "../core/dom.js";
import { isSame, typeOf } from "../core/json.js";
import { button, iconButton, input, select, toast } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { choicesOf, flatten, isFile, propertiesOf, typeLabel, typesOf, variantLabels } from "./schema.js";
import { choiceEditor, constantEditor, fileEditor, jsonEditor, numberEditor, textEditor } from "./value-editors.js";

/** Among an object's first properties, the simple optional ones are shown without being asked for. */
const FIRST_PROPERTIES = 6;
/** Required properties can form a cycle. */
const MOST_DEPTH = 8;

export function schemaForm(root, value, example) {
  const { element, read, implied } = objectEditor(flatten(root, root), value, { root, path: [], example });
  return { element, read: () => read() ?? implied() };
}

/** A place is `{ root, path, isRequired, example }`. */
function editor(flat, value, place) {
  const { path, example } = place;
  const label = path.join(".");
  const choices = choicesOf(flat) ?? (typesOf(flat).join() === "boolean" ? [true, false] : null);
  const asJson = (hint) => jsonEditor(value, label, example === undefined ? hint : `e.g. ${JSON.stringify(example)}`);
  if (path.length > MOST_DEPTH) return asJson();
  if (flat.variants) return variantEditor(flat, value, place);
  if (!fits(flat, value)) return asJson();
  if (choices?.length === 1 && place.isRequired) return constantEditor(choices[0], value, label);
  if (choices) return choiceEditor(choices, value, label);
  if (isFile(flat)) return fileEditor(value, label);
  switch (typesOf(flat).join()) {
    case "string":
      if (value === "" || value?.includes("\r")) return asJson();
      return textEditor(flat, value, label, example, path[0] === "body" || value?.includes("\n"));
    case "integer":
    case "number":
      return numberEditor(flat, value, label, example);
    case "array":
      return arrayEditor(flat, value, place);
    case "object":
      return propertiesOf(flat).length ? objectEditor(flat, value, place) : asJson('{"name": "value"}');
    default:
      return asJson('JSON, such as "text" or 42');
  }
}

function fits(flat, value) {
  if (value === undefined) return true;
  const choices = choicesOf(flat);
  if (choices) return choices.some((choice) => isSame(choice, value));
  return typesOf(flat).some((type) => type.replace("integer", "number") === typeOf(value));
}

const inside = ({ root, path, example }, step, isRequired) => ({
  root,
  path: [...path, step],
  isRequired,
  example: example && Object.hasOwn(example, step) && typeof example === "object" ? example[step] : undefined,
});
const isSimple = (flat) => !flat.variants && /^(string|integer|number|boolean)$/.test(typesOf(flat).join());
const isObject = (value) => typeOf(value) === "object";
const defined = (entries) => entries.filter(([, value]) => value !== undefined);

/** For what the user added or chose: then its constants count as entered. */
function readAskedFor(edit) {
  const entered = edit.read();
  const implied = edit.implied?.();
  return entered !== undefined || isSame(implied, {}) ? entered : implied;
}

function objectEditor(flat, value, place) {
  const given = new Map(Object.entries(value ?? {}));
  const declared = propertiesOf(flat);
  const undeclared = [...given.keys()].filter((name) => !Object.hasOwn(flat.properties ?? {}, name));
  const properties = [...declared, ...undeclared.map((name) => [name, {}, false])];
  const editors = new Map();
  const rows = h("div.stack.tight", {});
  const adder = select([], {
    class: "adder",
    "aria-label": `Add a field to ${place.path.join(".") || "the arguments"}`,
    onchange: () => add(properties[adder.value], true).querySelector("input, select, textarea, .button")?.focus(),
  });

  function offerTheRest() {
    const options = properties.map(([name], at) => !editors.has(name) && h("option", { value: at }, name));
    fill(adder, h("option", { value: "" }, "Add a field…"), options).hidden = editors.size === properties.length;
  }

  function add([name, schema, isRequired], isAskedFor) {
    const child = flatten(schema, place.root);
    const edit = editor(child, given.get(name), inside(place, name, isRequired));
    function remove() {
      editors.delete(name);
      given.delete(name);
      row.remove();
      offerTheRest();
      adder.focus();
    }
    const row = h(
      "div.argument",
      {},
      h(
        "div.node-head",
        {},
        h("span.property", {}, name),
        h("span.type", {}, typeLabel(child, place.root)),
        isRequired ? h("span.required", {}, "required") : iconButton("close", `Leave out ${name}`, remove),
      ),
      edit.element,
    );
    editors.set(name, { read: isAskedFor ? () => readAskedFor(edit) : edit.read, implied: isRequired && edit.implied });
    rows.append(row);
    offerTheRest();
    return row;
  }

  const isShown = ([name, schema, isRequired], at) =>
    isRequired ||
    given.has(name) ||
    (place.path.length === 0 && name === "body") ||
    (at < FIRST_PROPERTIES && isSimple(flatten(schema, place.root)));
  offerTheRest();
  for (const property of properties.filter(isShown)) add(property, false);

  const entries = (part) => defined([...editors].map(([name, edit]) => [name, edit[part] ? edit[part]() : undefined]));
  const implied = () => Object.fromEntries(entries("implied"));
  function read() {
    const entered = entries("read");
    return entered.length || isSame(value, {}) ? { ...implied(), ...Object.fromEntries(entered) } : undefined;
  }
  return { element: h("div.stack.tight", { class: place.path.length > 0 && "nested" }, rows, adder), read, implied };
}

function arrayEditor(flat, value, place) {
  const item = flatten(flat.items, place.root);
  const label = place.path.join(".");
  const editors = new Set();
  const rows = h("div.stack.tight", {});
  // An empty list often means "remove them all", so it is sent only when asked for.
  const isEmpty = input({ type: "checkbox", checked: value?.length === 0, "aria-label": `Send ${label} empty` });
  const emptyChoice = h("label.option", {}, isEmpty, "Send an empty list");
  let made = 0;

  function add(given) {
    const at = { ...inside(place, made++, true), example: Array.isArray(place.example) ? place.example[0] : undefined };
    const edit = editor(item, given, at);
    function remove() {
      editors.delete(edit);
      row.remove();
      emptyChoice.hidden = editors.size > 0;
      adder.focus();
    }
    const row = h("div.item", {}, edit.element, iconButton("close", `Remove ${at.path.join(".")}`, remove));
    editors.add(edit);
    rows.append(row);
    isEmpty.checked = false;
    emptyChoice.hidden = true;
    return row;
  }

  const addBlank = () => add().querySelector("input, select, textarea")?.focus();
  const adder = button([icon("plus"), "Add an item"], addBlank, "small");
  adder.ariaLabel = `Add an item to ${label}`;
  value?.forEach((given) => add(given));

  function read() {
    const items = [...editors].map(readAskedFor).filter((each) => each !== undefined);
    return items.length || isEmpty.checked ? items : undefined;
  }
  return { element: h("div.stack.tight.nested", {}, rows, h("div.actions", {}, adder, emptyChoice)), read };
}

function variantEditor({ variants, named, title, ...shared }, value, place) {
  const options = variants.map((variant) => flatten({ allOf: [shared, variant] }, place.root));
  const property = (option, name) => flatten(option.properties?.[name], place.root);
  const names = isObject(value) ? Object.keys(value) : [];
  const agrees = (option) => fits(option, value) && names.every((name) => fits(property(option, name), value[name]));
  const suits = (option) => agrees(option) && option.required.every((name) => names.includes(name));
  const tests = value === undefined ? [] : [suits, agrees, (option) => fits(option, value)];

  const outlet = h("div", {});
  const left = new Map();
  let chosen, edit;
  function choose(at, given) {
    chosen = at;
    // A variant that is itself a choice may lead back here.
    edit = options[at].variants
      ? jsonEditor(given, place.path.join("."))
      : editor(options[at], given, { ...place, isRequired: true });
    fill(outlet, edit.element);
  }

  /** The fields that both variants have come along, and the others are as that variant was left. */
  function carried(current, at) {
    const [from, to, earlier] = [options[chosen], options[at], left.get(at)];
    if (!from.properties || !to.properties) return earlier ?? (fits(to, current) ? current : undefined);
    const has = (option, name) => Object.hasOwn(option.properties, name);
    const takes = ([name, each]) => has(to, name) && (property(to, name).variants || fits(property(to, name), each));
    const entriesOf = (object) => Object.entries(isObject(object) ? object : {});
    const [along, unfit] = [true, false].map((side) => entriesOf(current).filter((each) => !!takes(each) === side));
    const isOwn = ([name]) => !has(from, name) || unfit.some(([other]) => other === name);
    const entries = [...entriesOf(earlier).filter(isOwn), ...along];
    return entries.length ? Object.fromEntries(entries) : undefined;
  }

  let isAskedFor = false;
  function onchange() {
    try {
      const current = edit.read();
      left.set(chosen, current);
      choose(Number(chooser.value), carried(current, Number(chooser.value)));
      isAskedFor = true;
    } catch (error) {
      chooser.value = chosen;
      toast(error.message, "bad");
    }
  }
  choose(tests.map((test) => options.findIndex(test)).find((at) => at >= 0) ?? 0, value);
  const chooser = select(
    variantLabels(options, place.root).map((label, at) => [String(at), `as ${label}`]),
    { "aria-label": `Kind of ${place.path.join(".")}`, value: String(chosen), onchange },
  );
  return {
    element: h("div.stack.tight", {}, chooser, outlet),
    read: () => (isAskedFor ? readAskedFor(edit) : edit.read()),
    implied: () => edit.implied?.(),
  };
}
