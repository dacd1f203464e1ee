// The files of the key that is signed in.

import { get, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { size } from "../core/format.js";
import { copy } from "../parts/code.js";
import { button, field, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { downloadLink, storeFile } from "../parts/files.js";
import { formDialog } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { table } from "../parts/lists.js";
import { empty, pageHead, when } from "../parts/widgets.js";

const USE = "Give `ref:<path>` for a binary argument, in a call's JSON.";

export async function filesPage(route) {
  const { items } = await get("/~files");
  async function remove({ path, name }) {
    if (!(await confirmed(`Delete ${name}?`, "Delete", "Its links stop working."))) return;
    await request("DELETE", `/~files/${path}`).finally(route.reload);
    toast("File deleted");
  }
  const cells = (file) => [
    [h("p.name", {}, file.name), h("p.hint.mono", {}, file.path)],
    [size(file.size), h("p.hint", {}, file.contentType)],
    when(file.expiresAt),
    h(
      "div.actions.end",
      {},
      downloadLink(file),
      button("Copy ref", () => copy(`ref:${file.path}`), "small"),
      button("Delete", () => remove(file), "small danger"),
    ),
  ];
  return [
    pageHead({
      title: "Files",
      details: "What you have stored, or saved from a reply.",
      actions: button([icon("upload"), "Store a file"], () => askForFile(route), "primary"),
    }),
    items.length ? table(["Name", "Size", "Expires", ""], items, cells) : empty("No files", `Store one here. ${USE}`),
  ];
}

function askForFile(route) {
  const chooser = h("input", { type: "file", required: true });
  async function store() {
    await storeFile(chooser.files[0]);
    toast("File stored");
    await route.reload();
  }
  formDialog("Store a file", "Store", store, field("File", chooser, USE));
}
