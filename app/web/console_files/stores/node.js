// What the pages of a context and a skillhub share.

import { SERVICE, href } from "../core/address.js";
import { help, post, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { input } from "../parts/controls.js";
import { storeFile } from "../parts/files.js";
import { pageHead } from "../parts/widgets.js";
import { rightsAt } from "../core/session.js";

export const PAGE = 100;
export const INLINE_BYTES = 1024 * 1024;

/** `may(command)` tells whether the node has it, and whether the key may call it. */
export async function openNode(path) {
  const { node, cmds } = await help(`/${path}`);
  const changing = cmds.filter(({ effect }) => effect !== "read" && ["context", "skillhub"].includes(node.kind));
  const rights = await Promise.all(changing.map((command) => rightsAt(command.path)));
  return {
    ...node,
    // A plugin's context takes neither refs nor `link`.
    takesRefs: cmds.some(({ inputSchema }) => inputSchema?.properties?.link),
    call: (command, body) => post(`/${node.path}/${command}`, body),
    may: (command) => changing.some(({ name }, at) => name === command && rights[at].call),
    href: (query) => href(`stores/${node.path}`, query),
  };
}

export const nodeHead = (node, { crumbs = [], title, details, actions }) =>
  pageHead({
    crumbs: [["Stores", href("stores")], ...(title ? [[node.path, node.href()]] : []), ...crumbs],
    title: title ?? node.path,
    details: details ?? node.description,
    actions,
  });

export function searchBox(node, route, label) {
  const box = input({ type: "search", id: "find", placeholder: label, "aria-label": label, value: route.query.q });
  function onsubmit(event) {
    event.preventDefault();
    route.go(node.href({ q: box.value.trim() }));
  }
  return h("form.filter", { onsubmit }, box);
}

/** Asks this service for a `$ref`, whatever address the link has. */
export const saveLink = ({ $ref }) =>
  h("a", { href: `${SERVICE}/~ref/${encodeURIComponent($ref.split("/").at(-1))}`, download: true }).click();

// An approval is for the very files that were stored, so a held form sends those again.
const heldFiles = new WeakMap();

/** Stores chosen files for as long as `use` needs their refs. */
export async function withRefs(files, use) {
  const stored = new Map();
  try {
    for (const body of files) {
      stored.set(body, heldFiles.get(body) ?? (await storeFile(body)));
      heldFiles.delete(body);
    }
    return await use([...stored.values()].map(({ path }) => `ref:${path}`));
  } catch (error) {
    if (error.approval) {
      stored.forEach((file, body) => heldFiles.set(body, file));
      stored.clear();
    }
    throw error;
  } finally {
    await Promise.allSettled([...stored.values()].map(({ path }) => request("DELETE", `/~files/${path}`)));
  }
}
