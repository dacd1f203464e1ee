// The settings of a spec or a collection.

import { href } from "../core/address.js";
import { h } from "../core/dom.js";
import { button, field, input, moreOptions, select, toast } from "../parts/controls.js";
import { editingForm } from "../parts/forms.js";
import { card, notice } from "../parts/widgets.js";
import { changedTools } from "./changed-tools.js";
import { credentialProblems } from "./credentials.js";
import { deletion } from "./deletion.js";
import { destinationsCard } from "./destinations.js";
import { chosenLevel, levelOf } from "./level.js";

const HARMLESS = ["binding_unused", "unknown_scheme"];
const NESTINGS = [
  ["indexed", "a[0]=x"],
  ["brackets", "a[]=x"],
  ["json", 'a=["x"]'],
];

const text = (placeholder, more) => (own, inherited) =>
  input({ value: own, placeholder: inherited ?? placeholder, ...more });
const seconds = (placeholder) => text(placeholder, { type: "number", min: 0, step: "any" });
const tick = (own, inherited) => input({ type: "checkbox", checked: own ?? inherited });
const prose = (own, inherited) => h("textarea", { value: own, placeholder: inherited, maxlength: 4000, rows: 4 });
const nesting = (own, inherited) =>
  select([["", inherited ? "As the spec says" : "The usual: a[0]=x"], ...NESTINGS], { value: own ?? "" });

/** Each has a label, a hint, and what makes its control from the level's own value and the inherited one. */
const COMMON = {
  baseUrl: [
    "Base URL",
    "Calls go here, in place of the document's server and base path.",
    text("The document's own server", { type: "url" }),
  ],
  mock: ["Mock mode", "Answer from the document's examples and schemas. Nothing is sent.", tick],
  llmTitle: ["Title", "The name that agents see.", text("The document's own title", { maxlength: 200 })],
  instructions: ["Instructions", "Agents read this with each of its tools.", prose],
  disabled: ["Disabled", "Hide its tools from every key, and keep its documents.", tick],
};
const RARE = {
  timeout: ["Timeout", "Seconds that a call may take.", seconds("The service's own")],
  rateLimit: ["Rate limit", "For all callers together, such as `100/minute`.", text("None")],
  refresh: ["Refresh interval", "Seconds between downloads of a document that came from a URL.", seconds("Never")],
  keepCookies: ["Keep cookies", "Send each caller's cookies back to the API, as a browser does.", tick],
  nestedValues: ["Nested values", "How forms and queries write a list or an object.", nesting],
};

export function settingsTab(view) {
  const { spec, route, rights } = view;
  const [level, levelSwitch] = chosenLevel(view);
  const problems = credentialProblems(level).filter(({ reason }) => !HARMLESS.includes(reason));
  const mustRebind = problems.some(({ reason }) => reason.endsWith("origin_not_bound"));
  return h(
    "div.narrow.stack",
    {},
    levelSwitch,
    problems.length > 0 &&
      notice(
        "warn",
        mustRebind
          ? "A credential was set for another address, and is not sent here until you rebind it. "
          : "With these settings, calls may fail for want of a credential. ",
        h("a", { href: href(route.path.join("/"), { tab: "credentials", scope: route.query.scope }) }, "See why"),
      ),
    card(
      `Settings of ${level.name}`,
      !rights.write && notice("info", "You may not change settings."),
      h("fieldset", { disabled: !rights.write }, settingsForm(spec, level, route)),
    ),
    destinationsCard(view, level),
    changedTools(view, level),
    rights.destructive && deletion(view),
  );
}

function settingsForm(spec, level, route) {
  const { own, inherited } = level;
  const controls = mapped({ ...COMMON, ...RARE }, ([, , make], name) =>
    Object.assign(make(own[name], inherited[name]), { name, id: `setting-${name}` }),
  );

  /** Null leaves a setting to the level above. */
  function asSetting(value, name) {
    if (typeof value === "boolean") return value === (inherited[name] ?? false) ? null : value;
    return value === "" ? null : controls[name].type === "number" ? Number(value) : value;
  }
  let afterSaving;
  async function save(values, seen) {
    const next = afterSaving;
    afterSaving = undefined;
    await level.change(mapped(values, asSetting), seen);
    await next?.();
    toast("Settings saved");
  }
  function saveThen(next) {
    if (!element.reportValidity()) return;
    afterSaving = next;
    element.requestSubmit();
  }

  const fields = (settings) =>
    Object.entries(settings).map(([name, [label, hint]]) => [
      field(label, controls[name], hint),
      !level.slug && overriding(spec, name, label, saveThen),
    ]);
  const rareInUse = Object.keys(RARE).some((name) =>
    [level.own, ...level.collections.map((each) => each.settings)].some((settings) => name in settings),
  );
  const stored = (name) => own[name] ?? null;
  const element = editingForm(
    { name: `settings ${level.name}`, controls, stored, verb: "Save settings", save, reload: route.reload },
    fields(COMMON),
    moreOptions(rareInUse, fields(RARE)),
  );
  return element;
}

const mapped = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

/** A collection's own value wins over the spec's. Each is named where it would otherwise surprise. */
function overriding(spec, name, label, saveThen) {
  return spec.collections
    .filter(({ settings }) => name in settings)
    .map((collection) => {
      const value = collection.settings[name];
      const drop = () => levelOf(spec, collection).change({ [name]: null }, { [name]: value });
      return notice(
        "warn",
        h(
          "p",
          {},
          "The collection ",
          h("code", {}, collection.slug),
          ` has its own “${label}”, which wins: `,
          h("code", {}, typeof value === "boolean" ? (value ? "on" : "off") : String(value)),
        ),
        button("Save, and use the spec's", () => saveThen(drop), "small"),
      );
    });
}
