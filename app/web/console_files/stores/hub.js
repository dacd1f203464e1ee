// A skillhub: its skills, and one skill with its files.

import { catalog, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { lastSegment, size } from "../core/format.js";
import { codeBlock, download } from "../parts/code.js";
import { button, field, select, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { bytesOf } from "../parts/files.js";
import { formDialog } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { asTable, paged, table } from "../parts/lists.js";
import { badge, empty, notice, when } from "../parts/widgets.js";
import { INLINE_BYTES, PAGE, nodeHead, saveLink, searchBox, withRefs } from "./node.js";

const MAIN_FILE = "SKILL.md";
const REPLACES = "It replaces a skill of the same name.";

export const hubPage = (node, route) => (route.query.skill ? skillPage : listPage)(node, route);

async function listPage(node, route) {
  const { q } = route.query;
  const cells = ({ id, description, version, updatedAt }) => [
    [h("a.name", { href: node.href({ skill: id }) }, id), h("p.hint", {}, description)],
    version,
    when(updatedAt),
  ];
  const load = (cursor) => node.call(q ? "search" : "list", { query: q, opts: { limit: PAGE, cursor } });
  const skills = await paged(asTable(["Skill", "Version", "Published"], cells), load);
  const actions = node.may("publish") && [
    button("Write one for an API", () => askForApi(node, route)),
    button([icon("upload"), "Publish a folder"], () => askForFolder(node, route), "primary"),
  ];
  return [
    nodeHead(node, { actions }),
    h(
      "div.stack.tight",
      {},
      searchBox(node, route, "Search skills"),
      skills ??
        (q
          ? empty("Nothing matches", "Names and descriptions are searched.")
          : empty("No skills", "None is published yet.")),
    ),
  ];
}

async function skillPage(node, route) {
  const { skill: id, file: path = MAIN_FILE } = route.query;
  const skill = await node.call("get", { id });
  const { content } = path === MAIN_FILE ? skill : await node.call("get", { id, file: path });

  async function save(file) {
    const { content } = await node.call("get", { id, file });
    if (typeof content === "string") download(new Blob([content]), lastSegment(file));
    else saveLink(content);
  }
  async function remove() {
    if (!(await confirmed(`Remove ${id}?`, "Remove", "No history is kept."))) return;
    await node.call("remove", { id });
    toast("Skill removed");
    route.go(node.href());
  }
  const cells = (file) => [
    h("a.name", { href: node.href({ skill: id, file: file.path }) }, file.path),
    size(file.size),
    h(
      "div.actions.end",
      {},
      button("Download", () => save(file.path), "small"),
    ),
  ];
  return [
    nodeHead(node, {
      title: skill.name,
      details: [skill.version && badge(skill.version), h("span", {}, skill.description)],
      actions: node.may("remove") && button("Remove", remove, "danger"),
    }),
    h(
      "div.stack",
      {},
      h("h2", {}, path),
      typeof content === "string"
        ? codeBlock(content, path)
        : notice("info", "It is not text, or is too large to show here."),
      table(["File", "Size", ""], skill.files, cells),
    ),
  ];
}

async function askForApi(node, route) {
  const { specs } = await catalog("spec_list");
  const spec = select(
    specs.map(({ domain }) => [domain, domain]),
    { required: true },
  );
  async function write() {
    const { id } = await node.call("publish", await get(`/apis/${spec.value}/~skill`));
    route.go(node.href({ skill: id }));
  }
  const hint = `The skill tells what you can see of that API to all who read this hub. ${REPLACES}`;
  formDialog("Write a skill for an API", "Publish", write, field("API", spec, hint));
}

function askForFolder(node, route) {
  const chooser = h("input", { type: "file", webkitdirectory: true, required: true });
  async function publish() {
    const chosen = [...chooser.files]
      .map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") }))
      .filter(({ path }) => !/(^|\/)(\.|__pycache__\/)/.test(path));
    for (const each of chosen) each.text = await textOf(each);
    const binary = chosen.filter(({ text }) => text === undefined);
    const { id } = await withRefs(
      binary.map(({ file }) => file),
      (refs) => {
        const files = chosen.map((each) => ({ path: each.path, content: each.text ?? refs[binary.indexOf(each)] }));
        return node.call("publish", { files });
      },
    );
    route.go(node.href({ skill: id }));
  }
  const hint = `The one that holds \`${MAIN_FILE}\`. Hidden files are left out. ${REPLACES}`;
  formDialog("Publish a skill", "Publish", publish, field("Folder", chooser, hint));
}

/** Undefined for what has to go as a stored file. */
async function textOf({ file, path }) {
  if (file.size > INLINE_BYTES) return undefined;
  const bytes = await bytesOf(path, file);
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return text.startsWith("ref:") ? undefined : text;
  } catch {
    return undefined;
  }
}
