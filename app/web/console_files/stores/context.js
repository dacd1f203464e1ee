// A context: its folders, and one entry.

import { h } from "../core/dom.js";
import { lastSegment, size } from "../core/format.js";
import { pretty } from "../core/json.js";
import { codeBlock, copy, jsonBlock } from "../parts/code.js";
import { button, field, iconButton, input, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { formDialog, rowsEditor } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { asTable, paged } from "../parts/lists.js";
import { card, empty, facts, notice, when } from "../parts/widgets.js";
import { INLINE_BYTES, PAGE, nodeHead, saveLink, searchBox, withRefs } from "./node.js";

export const contextPage = (node, route) => (route.query.entry ? entryPage : folderPage)(node, route);

/** The folders above a path, from the top down. */
const crumbsTo = (node, path) =>
  path
    .split("/")
    .slice(0, -1)
    .map((name, at, names) => [name, node.href({ folder: names.slice(0, at + 1).join("/") })]);

async function folderPage(node, route) {
  const { folder, q } = route.query;
  function cells({ uri, size: bytes, contentType, updatedAt, metadata }) {
    const path = uri.slice(`node://${node.path}/`.length);
    const name = q || !folder ? path : path.slice(folder.length + 1);
    if (path.endsWith("/"))
      return [h("a.name", { href: node.href({ folder: path.slice(0, -1) }) }, name), "Folder", ""];
    const pairs = Object.entries(metadata).map((pair) => pair.join(": "));
    return [
      [h("a.name", { href: node.href({ entry: path }) }, name), h("p.hint", {}, pairs.join(" · "))],
      [bytes !== undefined && size(bytes), h("p.hint", {}, contentType)],
      when(updatedAt),
    ];
  }
  const load = (cursor) =>
    node.call(q ? "search" : "list", { ...(q ? { query: q } : { path: folder }), opts: { limit: PAGE, cursor } });
  const entries = await paged(asTable(["Name", "Size", "Changed"], cells), load);
  const add = node.may("write") && button([icon("plus"), "New entry"], () => askForEntry(node, route), "primary");
  return [
    nodeHead(node, { crumbs: crumbsTo(node, folder ?? ""), title: folder && lastSegment(folder), actions: add }),
    h(
      "div.stack.tight",
      {},
      searchBox(node, route, "Search paths and metadata"),
      entries ??
        (q ? empty("Nothing matches", "Content is not searched.") : empty("No entries", "Nothing is kept here yet.")),
    ),
  ];
}

async function entryPage(node, route) {
  const path = route.query.entry;
  const entry = await node.call("get", { path });
  const { content, contentType } = entry;
  // Stored JSON may itself look like a link.
  const isJson = /^application\/json\s*(;|$)/i.test(contentType) && entry.size <= INLINE_BYTES;
  const text = isJson ? pretty(content) : typeof content === "string" ? content : undefined;
  const isEditable = node.may("write") && (node.takesRefs || text !== undefined);

  async function remove() {
    if (!(await confirmed(`Delete ${path}?`, "Delete", "No history is kept."))) return;
    await node.call("delete", { path });
    toast("Entry deleted");
    route.go(crumbsTo(node, path).at(-1)?.[1] ?? node.href());
  }
  const save = async () => saveLink((await node.call("get", { path, link: true })).content);
  return [
    nodeHead(node, {
      crumbs: crumbsTo(node, path),
      title: lastSegment(path),
      details: [size(entry.size), contentType, when(entry.updatedAt)].map((each) => h("span", {}, each)),
      actions: [
        node.takesRefs && button([icon("download"), "Download"], save),
        node.takesRefs && button("Copy ref", () => copy(`ref:${entry.uri}`)),
        isEditable && button("Edit", () => askForChange(node, route, entry, text)),
        node.may("delete") && button("Delete", remove, "danger"),
      ],
    }),
    h(
      "div.stack",
      {},
      Object.keys(entry.metadata).length > 0 && card("Metadata", facts(Object.entries(entry.metadata))),
      text === undefined
        ? notice("info", "It is not text, or is too large to show here.")
        : isJson
          ? jsonBlock(content, "Content")
          : codeBlock(text, "Content"),
    ),
  ];
}

function metadataField(metadata) {
  function row([name, value], label, remove) {
    const key = input({ "aria-label": `${label} name`, placeholder: "Name", required: true, value: name });
    const text = input({ "aria-label": `${label} value`, placeholder: "Value", value });
    const shown = text.value;
    const element = h("div.name-value", {}, key, text, iconButton("close", `Remove ${label}`, remove));
    // An input drops line breaks, which an untouched value must keep.
    return { element, read: () => [key.value, text.value === shown ? value : text.value] };
  }
  const { element, read } = rowsEditor("Field", Object.entries(metadata), ["", ""], row);
  return {
    element: h("fieldset.field", {}, h("legend", {}, "Metadata"), element),
    read: () => Object.fromEntries(read()),
  };
}

function askForEntry(node, route) {
  const folder = route.query.folder ? `${route.query.folder}/` : "";
  const path = input({ name: "path", required: true, value: folder });
  const text = h("textarea.mono", { rows: 8 });
  const metadata = metadataField({});
  function onchange() {
    text.disabled = chooser.files.length > 0;
    if (text.disabled && /(^|\/)$/.test(path.value)) path.value += chooser.files[0].name;
  }
  const chooser = h("input", { type: "file", onchange });

  async function write() {
    const isTaken = await node.call("get", { path: path.value }).catch((error) => {
      if (!["no_such_entry", "not_found"].includes(error.reason)) throw error;
    });
    if (isTaken) throw new Error("An entry has that path. Open it to change it, or choose another path.");
    const type = { md: "text/markdown", json: "application/json" }[path.value.split(".").at(-1)] ?? "text/plain";
    await withRefs(chooser.files, ([ref]) => {
      const given = ref ? { content: ref } : { content: text.value, contentType: type };
      return node.call("write", { path: path.value, entry: { ...given, metadata: metadata.read() } });
    });
    route.go(node.href({ entry: path.value }));
  }
  formDialog(
    "New entry",
    "Save",
    write,
    field("Path", path),
    field("Text", text),
    node.takesRefs && field("Or a file", chooser),
    metadata.element,
  );
}

function askForChange(node, route, { uri, contentType, version, metadata: stored }, text) {
  const editor = text !== undefined && h("textarea.mono", { rows: 14, value: text });
  const shown = editor.value;
  const metadata = metadataField(stored);
  async function write() {
    // Untouched content is copied by the service, byte for byte.
    const content = node.takesRefs && editor.value === shown ? `ref:${uri}` : editor.value;
    const entry = { content, contentType, metadata: metadata.read(), ifVersion: version };
    await node.call("write", { path: route.query.entry, entry });
    toast("Entry saved");
    await route.reload();
  }
  formDialog("Edit entry", "Save", write, editor && field("Text", editor), metadata.element);
}
