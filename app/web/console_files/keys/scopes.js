// A key's scopes: as lines to read, and as rows to edit.

import { h, newId } from "../core/dom.js";
import { button, iconButton, input, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { badge } from "../parts/widgets.js";

const ACTIONS = { read: "See", call: "Call", admin: "Administer" };
const RULINGS = [
  ["", "Allow"],
  ["deny", "Deny"],
];
const EFFECTS = {
  "": "Any effect",
  read: "Reads only",
  "read,write": "Reads and writes",
  "write,destructive": "Writes and destructive",
  destructive: "Destructive only",
};

export const scopeFor = (domain) => ({ pattern: `apis/${domain ? `${domain}/` : ""}**`, actions: ["read", "call"] });

/** The spec that a scope allows by name, if any. */
export const specNamedBy = ({ pattern, effect }) =>
  effect === "deny" ? undefined : pattern.toLowerCase().match(/^\/*(?:apis|\*\*?)\/([^/*]+)/)?.[1];

/** `absent` are domains that no spec has. */
export function scopeLine(scope, absent = []) {
  const { pattern, actions, effect, effects } = scope;
  const narrowed = effects && (effects.join() === "read" ? "read-only" : `only ${effects.join(", ")}`);
  return h(
    "p.details",
    {},
    effect === "deny" && badge("deny", "bad"),
    h("code", {}, pattern),
    actions.join(", "),
    narrowed && badge(narrowed, "info"),
    absent.includes(specNamedBy(scope)) && badge("no such spec", "warn"),
  );
}

/** `{ element, read }`. `domains` are offered as patterns. */
export function scopesEditor(scopes, domains) {
  const patterns = ["", ...domains].map((domain) => h("option", { value: scopeFor(domain).pattern }));
  const offered = h("datalist", { id: newId() }, patterns);
  const rows = h("div.stack.tight", {});
  const readers = new Set();
  let made = 0;

  function add(scope) {
    const { element, read } = scopeRow(scope, `Scope ${++made}`, offered.id, () => {
      readers.delete(read);
      element.remove();
      adder.focus();
    });
    readers.add(read);
    rows.append(element);
    return element;
  }
  const addBlank = () =>
    add({ ...scopeFor(""), pattern: "" })
      .querySelector("input")
      .focus();
  const adder = button([icon("plus"), "Add a scope"], addBlank, "small adder");
  scopes.forEach(add);
  return { element: h("div.stack.tight", {}, rows, adder, offered), read: () => [...readers].map((read) => read()) };
}

function scopeRow(scope, label, list, remove) {
  const effects = scope.effects?.join() ?? "";
  const ruling = select(RULINGS, { "aria-label": "Allow or deny", value: scope.effect === "deny" ? "deny" : "" });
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
