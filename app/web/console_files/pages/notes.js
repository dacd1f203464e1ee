// The admin's notes, which agents read in the help of a path.

import { placeHref } from "../core/address.js";
import { optional, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { can } from "../core/session.js";
import { button, field, input, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { filtered, table } from "../parts/lists.js";
import { empty, notice, pageHead, when } from "../parts/widgets.js";

const ABOUT = "What agents should know of a node or a tool. They read it in the help of its path.";
const TAKEN = "That path has a note already. Edit that one.";

export async function notesPage(route) {
  const { items: notes } = await post("/system/annotation/list");
  async function remove(note) {
    const text = h("p.lines", {}, note.text);
    if (!(await confirmed(`Remove the note on /${note.path}?`, "Remove", text))) return;
    await post("/system/annotation/remove", { path: note.path, expect: note }).finally(route.reload);
    toast("Note removed");
  }
  const cells = (note) => [
    h("a.name.mono", { href: note.path ? placeHref(note.path) : "#/" }, `/${note.path}`),
    h("p.lines", {}, note.text),
    when(note.updatedAt),
    h(
      "div.actions.end",
      {},
      can("annotation/set") && button("Edit", () => noteDialog(route, note.path, note), "small"),
      can("annotation/remove") && button("Remove", () => remove(note), "small danger"),
    ),
  ];
  const add = can("annotation/set") && button([icon("plus"), "New note"], () => noteDialog(route), "primary");
  return [
    pageHead({ title: "Notes", details: ABOUT, actions: add }),
    notes.length
      ? filtered(route, "Filter by path or text", (matches) => {
          const shown = notes.filter(({ path, text }) => matches(`/${path} ${text}`));
          return shown.length
            ? table(["Path", "Note", "Written", ""], shown, cells)
            : empty("Nothing matches", "No note has those words.");
        })
      : empty("No notes yet", "Any path can have one, such as `tools/docs` or that of an endpoint."),
  ];
}

const noteOn = (path) => optional(post("/system/annotation/get", { path }));

/** Opens the note on a path, for whoever may write it. */
export const noteButton = (route, path) =>
  can("annotation/set") &&
  can("annotation/get") &&
  button("Note", async () => noteDialog(route, path, await noteOn(path)));

function noteDialog(route, at, note) {
  const path = input({ value: at, placeholder: "tools/docs" });
  const text = h("textarea.grows", { required: true, rows: 4, maxlength: 2000, value: note?.text });
  const storedNow = h("div", { hidden: true });
  let shown = note;

  /** Shows what someone else stored, so that the text entered here can still be saved. */
  async function explain(error) {
    if (error.reason !== "not_as_expected") throw error;
    if (at === undefined) throw new Error(TAKEN);
    shown = await noteOn(at);
    const said = shown ? `Saving again replaces this:\n${shown.text}` : "It was removed. Saving again writes it anew.";
    fill(storedNow, notice("warn", h("p.lines", {}, said))).hidden = false;
    throw error;
  }
  async function save() {
    const written = { path: path.value.trim(), text: text.value, expect: shown ?? {} };
    const isSaved = await optional(post("/system/annotation/set", written)).catch(explain).finally(route.reload);
    if (!isSaved) throw new Error("The tree has nothing at that path.");
    toast("Note saved");
  }
  formDialog(
    at === undefined ? "New note" : `The note on /${at}`,
    "Save note",
    save,
    at === undefined && field("Path", path, "Of a node or a tool. Leave it empty for the root."),
    field("Text", text),
    storedNow,
  );
}
