// Marks what a configuration file manages, since the next `apply` undoes a change that is made here.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { notice } from "./widgets.js";

const UNDONE = "A change made here lasts only until the file is applied again.";

/** Gives `fileOf(kind, name)`, which names the file that manages something. */
export async function loadManaged() {
  const { items } = await get("/admin/managed");
  const files = new Map(items.map(({ kind, name, file }) => [`${kind} ${name}`, file]));
  return (kind, name) => files.get(`${kind} ${name}`);
}

export const managedBadge = (file) => file && h("span.badge.info", { title: UNDONE }, `Managed by ${file}`);

export const managedNotice = (file) =>
  file && notice("info", h("p", {}, "This is managed by ", h("code", {}, file), `. ${UNDONE}`));
