// The tool sets.

import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { can } from "../core/session.js";
import { button, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { empty, notice, pageHead, withCode } from "../parts/widgets.js";
import { agentDialog } from "../people/clients.js";
import { toolSetDialog } from "./dialog.js";

export async function toolSetsPage(route) {
  const [sets, fileOf] = await Promise.all([listAll("/system/toolset/list"), loadManaged()]);
  async function remove({ name }) {
    if (!(await confirmed(`Delete ${name}?`, "Delete", "Clients that ask for it get no tools from then on."))) return;
    await post("/system/toolset/delete", { name }).finally(route.reload);
    toast("Tool set deleted");
  }
  const cells = (set) => [
    [h("p.name", {}, set.name), managedBadge(fileOf("toolset", set.name))],
    set.tools.map((pattern) => h("p.mono", {}, pattern)),
    h(
      "div.actions.end",
      {},
      can("toolset/get") && button("Tools", () => showTools(set), "small"),
      button("Connect", () => agentDialog("", set.name), "small"),
      can("toolset/write") && button("Edit", () => toolSetDialog(set, route.reload), "small"),
      can("toolset/delete") && button("Delete", () => remove(set), "small danger"),
    ),
  ];
  const add = () => toolSetDialog({ tools: [] }, route.reload);
  return [
    pageHead({
      title: "Tool sets",
      details:
        "A few tools for one job, from any APIs and mounts. A set grants nothing: the client's key still decides.",
      actions: can("toolset/write") && button([icon("plus"), "New tool set"], add, "primary"),
    }),
    sets.length
      ? table(["Name", "Patterns", ""], sets, cells)
      : empty("No tool sets yet", "An MCP client that is given one lists just its tools."),
  ];
}

async function showTools({ name }) {
  const { count: all, paths, unmatched = [] } = await post("/system/toolset/get", { name });
  openDialog(
    `${name} has ${count(all, "tool")}`,
    unmatched.map((pattern) =>
      notice("warn", h("p", {}, withCode(`\`${pattern}\` matches no tool that you may call.`))),
    ),
    h(
      "div",
      {},
      paths.map((path) => h("p.mono", {}, path)),
    ),
    all > paths.length && h("p.hint", {}, `And ${number(all - paths.length)} more.`),
  );
}
