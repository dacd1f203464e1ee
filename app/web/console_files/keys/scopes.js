// The scopes of a key or a role: as lines to read, and as rows to edit.

import { catalog } from "../core/api.js";
import { h, newId } from "../core/dom.js";
import { iconButton, input, select } from "../parts/controls.js";
import { rowsEditor } from "../parts/forms.js";
import { badge, withCode } from "../parts/widgets.js";

const SCOPES =
  "A pattern is `apis/<spec>/<collection>/<tag>/<tool>`. `*` is one segment, `**` any number. A deny wins. " +
  "Hold allows nothing: it makes each call that it matches wait for approval. " +
  "In a context or a skillhub, See reads all that it holds, and Store changes it. A deny or a hold of Call counts there too.";
const ACTIONS = { read: "See", call: "Call", write: "Store", admin: "Administer" };
const RULINGS = [
  ["", "Allow"],
  ["deny", "Deny"],
  ["approve", "Hold"],
];
const EFFECTS = {
  "": "Any effect",
  read: "Reads only",
  "read,write": "Reads and writes",
  "write,destructive": "Writes and destructive",
  destructive: "Destructive only",
};

export const scopeFor = (domain) => ({ pattern: `apis/${domain ? `${domain}/` : ""}**`, actions: ["read", "call"] });

/** The narrowest scopes that cover a tool set's patterns. A scope has no `*` within a segment. */
export function scopesAbove(patterns) {
  const paths = patterns.map((pattern) => pattern.trim().toLowerCase().split("/").filter(Boolean));
  const widened = paths
    .filter(([top]) => top !== "catalog")
    .map((path) => path.map((segment) => (segment.includes("*") && segment !== "**" ? "*" : segment)))
    .map((path) => [...path, ...(path.at(-1) === "**" ? [] : ["**"])].join("/"));
  return [...new Set(widened)].map((pattern) => ({ pattern, actions: ["read", "call"] }));
}

/** The spec that a scope allows by name, if any. */
export const specNamedBy = ({ pattern, effect }) =>
  (effect ?? "allow") !== "allow" ? undefined : pattern.toLowerCase().match(/^\/*(?:apis|\*\*?)\/([^/*]+)/)?.[1];

export const effectsBadge = (effects) =>
  effects && badge(effects.join() === "read" ? "read-only" : `only ${effects.join(", ")}`, "info");

/** `absent` are domains that no spec has. */
export function scopeLine(scope, absent = []) {
  const { pattern, actions, effect, effects } = scope;
  return h(
    "p.details",
    {},
    effect === "deny" && badge("deny", "bad"),
    effect === "approve" && badge("needs approval", "warn"),
    h("code", {}, pattern),
    actions.join(", "),
    effectsBadge(effects),
    absent.includes(specNamedBy(scope)) && badge("no such spec", "warn"),
  );
}

/** `{ element, read }`. The specs are offered as patterns. */
export async function accessField(scopes) {
  const { specs } = await catalog("spec_list");
  const patterns = [{}, ...specs].map(({ domain }) => h("option", { value: scopeFor(domain).pattern }));
  const offered = h("datalist", { id: newId() }, patterns);
  const row = (scope, label, remove) => scopeRow(scope, label, offered.id, remove);
  const { element, read } = rowsEditor("Scope", scopes, { ...scopeFor(""), pattern: "" }, row);
  const hint = h("p.hint", {}, withCode(SCOPES));
  return { element: h("fieldset.field", {}, h("legend", {}, "Access"), element, offered, hint), read };
}

function scopeRow(scope, label, list, remove) {
  const effects = scope.effects?.join() ?? "";
  const ruling = select(RULINGS, {
    "aria-label": "Allow, deny or hold",
    value: scope.effect === "allow" ? "" : (scope.effect ?? ""),
  });
  const pattern = input({
    "aria-label": "Pattern",
    class: "mono",
    required: true,
    list,
    value: scope.pattern,
    placeholder: "apis/shop/*/orders",
    pattern: "/*([^\\/*]+|\\*\\*?)(/([^\\/*]+|\\*\\*?))*/*",
    title: "Whole segments between slashes: a name, * or **",
  });
  const narrowing = select(Object.entries({ ...EFFECTS, [effects]: EFFECTS[effects] ?? effects }), {
    "aria-label": "Effects",
    value: effects,
  });
  const boxes = [...new Set([...Object.keys(ACTIONS), ...scope.actions])].map((action) =>
    input({ type: "checkbox", value: action, checked: scope.actions.includes(action) }),
  );

  function read() {
    const actions = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!actions.length) throw new Error(`The scope \`${pattern.value}\` has no action. Tick one, or remove it.`);
    return {
      pattern: pattern.value.trim(),
      actions,
      effect: ruling.value || undefined,
      effects: narrowing.value ? narrowing.value.split(",") : undefined,
    };
  }
  const options = boxes.map((box) => h("label.option", {}, box, ACTIONS[box.value] ?? box.value));
  const element = h(
    "div.scope",
    { role: "group", "aria-label": label },
    ruling,
    pattern,
    iconButton("close", "Remove this scope", remove),
    h("div.actions", {}, options, narrowing),
  );
  return { element, read };
}
