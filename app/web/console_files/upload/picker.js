// Takes a file, several files or a folder, chosen or dropped.

import { fill, h } from "../core/dom.js";
import { count, size, sum } from "../core/format.js";
import { bytesOf } from "../parts/files.js";
import { icon } from "../parts/icons.js";
import { zipped } from "./zip.js";

const MOST_FILES = 10_000;
const PASSED_OVER = /^(\.|node_modules$)/;

/** `{ element, name, read, clear }`. `read` gives one file in memory, so that a review and its upload get the same. */
export function filePicker(onPick) {
  const chooser = h("input", { type: "file", multiple: true, "aria-label": "Document", onchange: onChosen });
  const caption = h("div", {});
  let picked;

  function pick(chosen) {
    picked = chosen;
    const [title, hint] = picked
      ? [picked.name, summary(picked.files)]
      : ["Drop files or a folder here, or click to choose", "OpenAPI, Swagger or Postman, as JSON, YAML or a ZIP"];
    fill(caption, h("p.name", {}, title), h("p.hint", {}, hint));
    if (picked) onPick(picked.name);
  }
  function pickFiles(files) {
    const named = [...files].map((file) => [file.name, file]);
    if (named.length) pick({ name: named[0][0], files: named, isPacked: named.length > 1 });
  }
  function onChosen() {
    pickFiles(chooser.files);
    // Otherwise, choosing the same file after an edit would be no change.
    chooser.value = "";
  }
  async function onDrag(event) {
    event.preventDefault();
    element.classList.toggle("over", event.type === "dragover");
    if (event.type !== "drop") return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    if (!entries.some((entry) => entry.isDirectory)) return pickFiles(event.dataTransfer.files);
    const files = [];
    for (const entry of entries) await collect(entry, files);
    pick({ name: entries[0].name, files, isPacked: true });
  }

  async function read() {
    const { name, files, isPacked } = picked;
    if (files.length > MOST_FILES) throw new Error("That folder has too many files. Drop only the API's own.");
    const contents = await Promise.all(files.map(async ([path, file]) => [path, await bytesOf(path, file)]));
    return isPacked
      ? new File([zipped(contents)], `${name.replace(/\.\w+$/, "")}.zip`)
      : new File([contents[0][1]], name);
  }

  pick(undefined);
  const element = h(
    "div.drop",
    { ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag },
    icon("upload"),
    caption,
    chooser,
  );
  return { element, name: () => picked?.name, read, clear: () => pick(undefined) };
}

function summary(files) {
  const total = size(sum(files.map(([, file]) => file.size)));
  return files.length === 1 ? total : `${count(files.length, "file")}, ${total}, uploaded together as one document`;
}

async function collect(entry, files) {
  if (files.length > MOST_FILES) return;
  if (entry.isFile) return files.push([entry.fullPath.slice(1), await new Promise((...both) => entry.file(...both))]);
  const reader = entry.createReader();
  const nextBatch = () => new Promise((...both) => reader.readEntries(...both));
  for (let batch = await nextBatch(); batch.length; batch = await nextBatch()) {
    for (const child of batch) if (!PASSED_OVER.test(child.name)) await collect(child, files);
  }
}
