// A schema as a tree that a person can open level by level.

import { fill, h } from "../core/dom.js";
import { typeOf } from "../core/json.js";
import { jsonBlock } from "../parts/code.js";
import { later } from "../parts/controls.js";
import { cutMarkdown, markdown } from "../parts/markdown.js";
import { badge } from "../parts/widgets.js";
import { MORE, choicesOf, flatten, propertiesOf, typeLabel } from "./schema.js";

const CHOICES_SHOWN = 12;
const LIMITS = {
  format: "format",
  default: "default",
  minimum: "min",
  maximum: "max",
  exclusiveMinimum: "above",
  exclusiveMaximum: "below",
  multipleOf: "multiple of",
  minLength: "min length",
  maxLength: "max length",
  minItems: "min items",
  maxItems: "max items",
  pattern: "pattern",
};

/** `readPart(part)` fetches what the service cut from a large schema. `part` is its name for the root. */
export function schemaTree(root, readPart, part) {
  const context = { root, readPart, part, above: [] };
  const flat = flatten(root, root);
  const rows = childrenOf(flat, context);
  // Only an object's properties speak for themselves. Anything else needs a row that says what it is.
  return h("div.tree", {}, propertiesOf(flat).length ? rows.map((row) => row()) : node("body", root, false, context));
}

/** A function for each row below a schema. An array stands aside for its items. */
function childrenOf(flat, context) {
  const { root, part, above } = context;
  const below = { ...context, above: [...above, flat.named] };
  const row = (name, schema, step, isRequired) => () =>
    node(name, schema, isRequired, { ...below, part: part && `${part}/${step}` });
  const escaped = (name) => name.replaceAll("~", "~0").replaceAll("/", "~1");
  const rows = propertiesOf(flat).map(([name, schema, isRequired]) => row(name, schema, escaped(name), isRequired));
  for (const [at, variant] of (flat.variants ?? []).entries()) {
    rows.push(row(h("em", {}, at ? "or " : "either ", flatten(variant, root).title), variant, `#${at}`));
  }
  if (Object.keys(flat.additionalProperties || {}).length) {
    rows.push(row(h("em", {}, "any name"), flat.additionalProperties, "*"));
  }
  for (const [at, item] of (flat.prefixItems ?? []).entries()) rows.push(row(`[${at}]`, item, at));
  if (flat.items) {
    const item = flatten(flat.items, root);
    if (item.items || choicesOf(item)) rows.push(row(h("em", {}, "each item"), flat.items, "items"));
    else rows.push(...childrenOf(item, below));
  }
  if (flat[MORE]) {
    const load = () => later(() => cutRows(flat[MORE], below));
    rows.push(rows.length ? () => expandable([h("em", {}, "more")], null, load) : load);
  }
  return rows;
}

async function cutRows(part, context) {
  const value = await context.readPart(part);
  const within = { ...context, root: value, part: part.replace(/\/@\d+$/, "") };
  const rows = typeOf(value) === "object" ? childrenOf(flatten(value, value), within) : [];
  return rows.length ? rows.map((row) => row()) : jsonBlock(value, part);
}

function node(name, schema, isRequired, context) {
  const flat = flatten(schema, context.root);
  const named = flat.named ?? flatten(flat.items, context.root).named;
  const isCycle = named && context.above.includes(named);
  const head = [
    h("span.property", {}, name),
    h(
      "span.type",
      {},
      typeLabel(flat, context.root),
      (flat.nullable || [flat.type].flat().includes("null")) && ", nullable",
    ),
    isRequired && h("span.required", {}, "required"),
    flat.deprecated && badge("deprecated", "warn"),
    isCycle && badge("recursive"),
  ];
  const notes = [flat.description && description(flat.description, context), constraints(flat)];
  const rows = childrenOf(flat, context);
  if (!rows.length) return h("div.node", {}, h("div.node-head", {}, head), notes);
  const startsOpen = name === "body" && context.above.length <= 1;
  return expandable(head, notes, () => rows.map((row) => row()), startsOpen);
}

/** A long description comes in pages. */
function description(text, { part, readPart }) {
  async function readWhole(next = `${part}/#description`) {
    const page = await readPart(next);
    return typeof page === "string" ? page : page.text + (page[MORE] ? await readWhole(page[MORE]) : "");
  }
  return part ? cutMarkdown(text, readWhole) : markdown(text);
}

function expandable(head, notes, render, startsOpen = false) {
  const children = h("div.children", {});
  const toggle = h("button.node-head", { type: "button", onclick: () => show(toggle.ariaExpanded !== "true") }, head);
  function show(isOpen) {
    toggle.ariaExpanded = String(isOpen);
    fill(children, isOpen && render());
  }
  show(startsOpen);
  return h("div.node", {}, toggle, notes, children);
}

function constraints(flat) {
  const literal = (value) => h("code", {}, typeof value === "string" && value ? value : JSON.stringify(value));
  const limits = Object.entries(LIMITS)
    .filter(([keyword]) => keyword in flat)
    .map(([keyword, label]) => h("span", {}, `${label} `, literal(flat[keyword])));
  const example = flat.examples?.find((value) => !["object", "array"].includes(typeOf(value)));
  const choices = choicesOf(flat) ?? [];
  const rest = choices.slice(CHOICES_SHOWN);
  const showRest = ({ target }) => target.replaceWith(...rest.map(literal));
  return [
    choices.length > 0 &&
      h(
        "p.limits",
        {},
        choices.length > 1 ? "one of" : "always",
        choices.slice(0, CHOICES_SHOWN).map(literal),
        rest.length > 0 && h("button.link", { type: "button", onclick: showRest }, `and ${rest.length} more`),
      ),
    h("p.limits", {}, limits, example !== undefined && !choices.length && h("span", {}, "example ", literal(example))),
  ];
}
