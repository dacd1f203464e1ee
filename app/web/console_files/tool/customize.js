// An admin's changes to one tool: its name, its description, what it is taken to do, and hiding it.

import { href } from "../core/address.js";
import { adminPath, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { lastSegment } from "../core/format.js";
import { button, field, input, select, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { editingForm } from "../parts/forms.js";
import { levelOf } from "../spec/level.js";

const EFFECTS = [
  ["", "As inferred, or as a pattern says"],
  ["read", "Reads"],
  ["write", "Writes"],
  ["destructive", "Destructive"],
];
const BODIES = [
  ["", "As the document says"],
  ["relaxed", "Send any object or list as given"],
  ["strict", "Strictly, whatever a pattern says"],
];
/** The service checks these too, but words its refusal for the API. */
const SHAPES = {
  rename: [/^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u, "takes letters, digits and `_`, and after the first also `.` and `-`"],
  mediaType: [/^[\w.+-]+\/[\w.+-]+( *;.*)?$/, "must look like `application/json`"],
};

export async function customizeView(tool, route) {
  const [, domain, slug] = route.path.map((segment) => segment.toLowerCase());
  const names = () => get(`${adminPath(domain, slug)}/tools/${tool.endpointId}`);
  const [spec, { originalName }] = await Promise.all([get(adminPath(domain)), names()]);
  const levels = [
    levelOf(
      spec,
      spec.collections.find((each) => each.slug === slug),
    ),
    levelOf(spec),
  ];

  /** A collection's entry replaces the spec's whole, so a change goes to the level whose entry is in force. */
  function placeOf(setting, entry, key) {
    const level = levels.find(({ own }) => Object.hasOwn(own[setting] ?? {}, entry)) ?? levels[0];
    const held = level.own[setting]?.[entry] ?? {};
    return { level, setting, entry, key, value: Object.hasOwn(held, key) ? held[key] : null };
  }
  /** An override names its tool, or else its route, as a suggested effect does. The name is the stronger. */
  function overrideOf(key) {
    const [byName, byRoute] = [originalName, tool.endpoint].map((entry) => placeOf("overrides", entry, key));
    return byName.value === null && byRoute.value !== null ? byRoute : byName;
  }
  const places = {
    rename: placeOf("virtualize", "rename", originalName),
    describe: placeOf("virtualize", "describe", originalName),
    effect: overrideOf("effect"),
    body: overrideOf("body"),
    mediaType: overrideOf("mediaType"),
  };
  const stored = (name) => places[name].value;
  const controls = {
    rename: input({ value: stored("rename"), placeholder: originalName, maxlength: 128, name: "rename" }),
    describe: h("textarea", { value: stored("describe"), placeholder: "The document's own", rows: 4 }),
    effect: select(EFFECTS, { value: stored("effect") ?? "" }),
    body: select(BODIES, { value: stored("body") ?? "" }),
    mediaType: input({ value: stored("mediaType"), placeholder: "The document's own", name: "mediaType" }),
  };

  async function save(values, seen) {
    for (const [name, [shape, rule]] of Object.entries(SHAPES)) {
      if (values[name] && !shape.test(values[name])) throw new Error(`\`${name}\` ${rule}.`);
    }
    for (const level of levels) {
      const edited = Object.keys(values).filter((name) => places[name].level === level);
      const nested = (given) => settingsOf(edited.map((name) => [places[name], given[name] || null]));
      if (edited.length) await level.change(nested(values), nested(seen));
    }
    const given = values.rename && lastSegment((await names()).toolPath);
    if (given && !given.endsWith(values.rename.toLowerCase()))
      toast(`That name is taken, so this is \`${given}\`.`, "warn");
    else toast("Tool saved");
  }
  /** A new name is a new address. */
  async function reload() {
    const { toolPath } = await names();
    if (toolPath === tool.path) await route.reload();
    else location.replace(href(toolPath, route.query));
  }
  async function hide() {
    const { level } = placeOf("virtualize", "hide");
    const effect = `No key can find or call it in \`${level.name}\`. You can undo this under Settings.`;
    if (!(await confirmed(`Hide ${tool.name}?`, "Hide", effect))) return;
    const hidden = level.own.virtualize?.hide;
    try {
      await level.change(
        { virtualize: { hide: [...(hidden ?? []), originalName] } },
        { virtualize: { hide: hidden ?? null } },
      );
    } catch (error) {
      await route.reload();
      throw error;
    }
    toast("Tool hidden");
    route.go(href(`apis/${domain}/${slug}`, { tab: "settings" }));
  }

  const shared = (name) => (places[name].level.slug ? "" : " This is set for the whole spec.");
  const row = (name, label, hint) => field(label, controls[name], hint + shared(name));
  return h(
    "div.stack",
    {},
    editingForm(
      { name: `customize ${tool.endpointId}`, controls, stored, verb: "Save tool", save, reload },
      row("rename", "Name", "Its old path stops working. A scope that allows it by name needs the new one."),
      row("describe", "Description", "What agents read in place of the document's text."),
      row("effect", "Effect", "Scopes go by this: a tool that only reads is open to read-only keys."),
      row("body", "Body check", "Relax it where the document's schema is wrong."),
      row("mediaType", "Media type", "What the body is sent as."),
    ),
    h("div.actions", {}, button("Hide this tool", hide, "danger")),
  );
}

function settingsOf(placedValues) {
  const settings = {};
  for (const [{ setting, entry, key }, value] of placedValues) {
    settings[setting] = { ...settings[setting], [entry]: { ...settings[setting]?.[entry], [key]: value } };
  }
  return settings;
}
