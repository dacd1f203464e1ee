// Creates or changes a tool set.

import { catalog, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { button, field, input, toast } from "../parts/controls.js";
import { formDialog } from "../parts/forms.js";
import { errorNotice } from "../parts/widgets.js";

const READERS = "catalog/response_*";
const PATTERNS = "One to a line: a tool, or a node above some. `*` is any text in a segment, `**` any segments.";
const FOUND = 5;

/** `set` is a stored one, or `{ tools }` to begin a new one with. `onSaved` gets its name, also if an edit is refused. */
export function toolSetDialog(set, onSaved) {
  const isNew = !set.name;
  const name = input({ name: "name", required: true, maxlength: 100, value: set.name, readonly: !isNew });
  const chosen = set.tools.filter((pattern) => pattern !== READERS).join("\n");
  const tools = h("textarea.grows.mono", { name: "tools", required: true, spellcheck: "false", value: chosen });
  const readers = input({ type: "checkbox", checked: isNew || set.tools.includes(READERS) });
  const instructions = h("textarea.grows", { name: "instructions", rows: 2, maxlength: 4000, value: set.instructions });
  const patterns = () => tools.value.split("\n").flatMap((line) => line.trim() || []);
  const add = (path) => (tools.value = [...new Set([...patterns(), path])].join("\n"));

  async function save() {
    let saved;
    try {
      saved = await post("/system/toolset/write", {
        name: name.value.trim(),
        tools: [...patterns(), ...(readers.checked ? [READERS] : [])],
        instructions: instructions.value.trim() || null,
        expect: isNew ? {} : set,
      });
    } catch (error) {
      if (!isNew) await onSaved(set.name);
      if (!isNew || error.reason !== "not_as_expected") throw error;
      throw new Error(`There is a tool set \`${name.value.trim()}\` already. Choose another name, or edit that one.`);
    }
    const idle = saved.unmatched ? ` \`${saved.unmatched.join("`, `")}\` matches none.` : "";
    toast(`Saved, with ${count(saved.count, "tool")}.${idle}`, idle ? "warn" : "good");
    await onSaved(saved.name);
  }
  formDialog(
    isNew ? "New tool set" : `Edit ${set.name}`,
    "Save tool set",
    save,
    field("Name", name),
    field("Tools", tools, PATTERNS),
    finder(add),
    field("Include the tools that read large replies", readers),
    field("Instructions", instructions, "What the client tells its model about these tools."),
  );
}

function finder(add) {
  const results = h("div.stack.tight", { "aria-live": "polite" });
  const box = input({ type: "search", placeholder: "What the agent should do", onkeydown });
  const row = ({ toolPath, summary }) =>
    h(
      "div.spread",
      {},
      h("div", {}, h("p", {}, summary), h("p.hint.mono", {}, toolPath)),
      button("Add", () => add(toolPath.slice(1)), "small"),
    );
  async function onkeydown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const query = box.value.trim();
    const shown = await catalog("search", { query, limit: FOUND, brief: true }).then(
      ({ endpoints }) => (endpoints.length ? endpoints.map(row) : h("p.hint", {}, "Nothing was found.")),
      errorNotice,
    );
    if (query === box.value.trim()) fill(results, shown);
  }
  return [field("Find a tool to add", box, "Press Enter to search."), results];
}
