// A form for a tool's arguments. What a form cannot express is edited as JSON, so no value is ever lost.

import { fill, h } from "../core/dom.js";
import { typeOf } from "../core/json.js";
import { button, iconButton, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { choicesOf, flatten, isFile, propertiesOf, typeLabel, typesOf, variantLabel } from "./schema.js";
import { choiceEditor, fileEditor, jsonEditor, numberEditor, textEditor } from "./value-editors.js";

/** Among an object's first properties, the simple optional ones are shown without being asked for. */
const FIRST_PROPERTIES = 6;
/** Required properties can form a cycle. */
const MOST_DEPTH = 8;

export const schemaForm = (root, value) =>
  objectEditor(flatten(root, root), value, { root, path: [], isRequired: true });

/** A place is `{ root, path, isRequired }`. */
function editor(flat, value, place) {
  const label = place.path.join(".");
  const choices = choicesOf(flat) ?? (typesOf(flat).join() === "boolean" ? [true, false] : null);
  if (place.path.length > MOST_DEPTH) return jsonEditor(value, label);
  if (flat.variants) return variantEditor(flat, value, place);
  if (!fits(flat, value)) return jsonEditor(value, label);
  if (choices) return choiceEditor(choices, value, label);
  if (isFile(flat)) return fileEditor(value, label);
  switch (typesOf(flat).join()) {
    case "string":
      return value === "" ? jsonEditor(value, label) : textEditor(flat, value, label);
    case "integer":
    case "number":
      return numberEditor(flat, value, label);
    case "array":
      return arrayEditor(flat, value, place);
    case "object":
      return propertiesOf(flat).length
        ? objectEditor(flat, value, place)
        : jsonEditor(value, label, '{"name": "value"}');
    default:
      return jsonEditor(value, label, 'JSON, such as "text" or 42');
  }
}

function fits(flat, value) {
  if (value === undefined) return true;
  const choices = choicesOf(flat);
  if (choices) return choices.some((choice) => JSON.stringify(choice) === JSON.stringify(value));
  return typesOf(flat).some((type) => type.replace("integer", "number") === typeOf(value));
}

const inside = (place, step, isRequired) => ({ root: place.root, path: [...place.path, step], isRequired });
const isSimple = (flat) => !flat.variants && /^(string|integer|number|boolean)$/.test(typesOf(flat).join());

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
    onchange: () => add(properties[adder.value]).querySelector("input, select, textarea, .button")?.focus(),
  });

  function offerTheRest() {
    const options = properties.map(([name], at) => !editors.has(name) && h("option", { value: at }, name));
    fill(adder, h("option", { value: "" }, "Add a field…"), options).hidden = editors.size === properties.length;
  }

  function add([name, schema, isRequired]) {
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
    editors.set(name, edit);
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
  properties.filter(isShown).forEach(add);

  function read() {
    const entries = [...editors].map(([name, edit]) => [name, edit.read()]).filter(([, each]) => each !== undefined);
    return entries.length || place.isRequired || (value && !Object.keys(value).length)
      ? Object.fromEntries(entries)
      : undefined;
  }
  return { element: h("div.stack.tight", { class: place.path.length > 0 && "nested" }, rows, adder), read };
}

function arrayEditor(flat, value, place) {
  const item = flatten(flat.items, place.root);
  const editors = new Set();
  const rows = h("div.stack.tight", {});
  let made = 0;

  function add(given) {
    const at = inside(place, made++, true);
    const edit = editor(item, given, at);
    function remove() {
      editors.delete(edit);
      row.remove();
      adder.focus();
    }
    const row = h("div.item", {}, edit.element, iconButton("close", `Remove ${at.path.join(".")}`, remove));
    editors.add(edit);
    rows.append(row);
    return row;
  }

  const adder = button(
    [icon("plus"), "Add an item"],
    () => add().querySelector("input, select, textarea")?.focus(),
    "small adder",
  );
  adder.ariaLabel = `Add an item to ${place.path.join(".")}`;
  value?.forEach((given) => add(given));

  function read() {
    const items = [...editors].map((edit) => edit.read()).filter((each) => each !== undefined);
    return items.length || place.isRequired || value?.length === 0 ? items : undefined;
  }
  return { element: h("div.stack.tight.nested", {}, rows, adder), read };
}

function variantEditor({ variants, named, title, ...shared }, value, place) {
  const options = variants.map((variant) => flatten({ allOf: [shared, variant] }, place.root));
  const names = typeOf(value) === "object" ? Object.keys(value) : [];
  const suits = (option) =>
    fits(option, value) &&
    option.required.every((name) => names.includes(name)) &&
    names.every((name) => fits(flatten(option.properties?.[name], place.root), value[name]));
  const best = (value !== undefined && options.find(suits)) || options.find((option) => fits(option, value));
  const first = Math.max(options.indexOf(best), 0);

  const outlet = h("div", {});
  let edit;
  function choose(at, given) {
    // A variant that is itself a choice may lead back here.
    edit = options[at].variants ? jsonEditor(given, place.path.join(".")) : editor(options[at], given, place);
    fill(outlet, edit.element);
  }
  const chooser = select(
    options.map((option, at) => [String(at), `as ${variantLabel(option, place.root)}`]),
    {
      "aria-label": `Kind of ${place.path.join(".")}`,
      value: String(first),
      onchange: () => choose(chooser.value),
    },
  );
  choose(first, value);
  return { element: h("div.stack.tight", {}, chooser, outlet), read: () => edit.read() };
}
