// A collection's overlays: adding, changing and removing them.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { pretty } from "../core/json.js";
import { codeBlock } from "../parts/code.js";
import { button, field, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { card } from "../parts/widgets.js";

const ABOUT = "An OpenAPI Overlay mends this document, and every later version of it. The original stays as it is.";
const EXAMPLE = `overlay: 1.1.0
info: {title: Fixes, version: "1"}
actions:
  - target: $.paths['/internal']
    remove: true`;

const textOf = (overlay) => (typeof overlay === "string" ? overlay : pretty(overlay));

export function overlaysCard(level, route, rights) {
  const overlays = level.own.overlays ?? [];
  async function store(changed) {
    const { countMethods, problems } = await level
      .change({ overlays: changed }, { overlays: level.own.overlays ?? null })
      .finally(route.reload);
    const idle = problems.filter(({ reason }) => reason?.startsWith("overlay_")).length;
    const left = idle ? ` ${count(idle, "action")} did not apply: see Problems.` : "";
    toast(`Saved. It has ${count(countMethods, "endpoint")} now.${left}`, idle ? "warn" : "good");
  }
  async function remove(at) {
    if (await confirmed(`Remove overlay ${at + 1}?`, "Remove", "What it changed is undone at once.")) {
      await store(overlays.toSpliced(at, 1));
    }
  }
  function row(overlay, at) {
    const title = `Overlay ${at + 1}`;
    const edit = () => overlayDialog(title, textOf(overlay), (text) => store(overlays.with(at, text)));
    const actions = rights.write
      ? [button("Edit", edit, "small"), button("Remove", () => remove(at), "small danger")]
      : button("Show", () => openDialog(title, codeBlock(textOf(overlay), title)), "small");
    return h("div.spread", { role: "group", "aria-label": title }, title, h("div.actions", {}, actions));
  }
  const add = () => overlayDialog("New overlay", "", (text) => store([...overlays, text]));
  return card(
    "Overlays",
    h("p.hint", {}, ABOUT),
    overlays.map(row),
    rights.write && h("div.actions", {}, button("Add an overlay", add, "small")),
  );
}

function overlayDialog(title, value, save) {
  const text = h("textarea.grows.mono", { value, required: true, rows: 12, spellcheck: "false", placeholder: EXAMPLE });
  const chooser = h("input", { type: "file", onchange: load });
  async function load() {
    if (chooser.files[0]) text.value = await chooser.files[0].text();
  }
  formDialog(
    title,
    "Save overlay",
    () => save(text.value),
    field("Text", text, "YAML or JSON, in version 1.0 or 1.1. Each `target` is an RFC 9535 JSONPath."),
    field("Or read it from a file", chooser),
  ).classList.add("wide");
}
