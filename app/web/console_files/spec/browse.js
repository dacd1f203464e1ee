// A spec's collections, and a collection's endpoints by tag.

import { href } from "../core/address.js";
import { catalog, help, optional } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, lastSegment } from "../core/format.js";
import { endpointRow } from "../parts/endpoints.js";
import { filtered, list } from "../parts/lists.js";
import { cutMarkdown, markdown } from "../parts/markdown.js";
import { empty, notice } from "../parts/widgets.js";

const PAGE = 1000;

export const collectionsTab = ({ spec }) =>
  list(spec.collections, ({ path, slug, title, countMethods }) =>
    h(
      "a.row",
      { href: href(path) },
      h("div", {}, h("p.name", {}, title), h("p.hint.mono", {}, slug)),
      h("span.aside.amount", {}, count(countMethods, "endpoint")),
    ),
  );

export async function endpointsTab({ spec, collection, route }) {
  const tag = route.path[3];
  const directory = await optional(help(`/${collection.path}`));
  if (!directory) return empty("Its endpoints are hidden", "It is disabled, or you may administer it but not read it.");
  const [all, node] = await Promise.all([loadEndpoints(collection.id), tag && help(`/${collection.path}/${tag}`)]);
  if (!all.length) return empty("No endpoints", "This document describes no operations.");

  const tagged = node && new Set(node.cmds.map((command) => command.path));
  const endpoints = tagged ? all.filter(({ toolPath }) => tagged.has(toolPath)) : all;
  // One stop for the Tab key, however many tags there are. The arrow keys move among them.
  const tagLink = (path, label, isOpen) =>
    h("a", { id: `tag-${path}`, href: href(path), "aria-current": isOpen && "page", tabindex: isOpen ? 0 : -1 }, label);
  const search = (q) =>
    h("a.button", { href: href("search", { q, spec: spec.domain }) }, `Search all of ${spec.domain}`);

  return h(
    "div.with-side",
    {},
    h(
      "nav.side-list",
      { "aria-label": "Tags" },
      tagLink(collection.path, "All endpoints", !tag),
      directory.children.map(({ path }) => tagLink(path, lastSegment(path), lastSegment(path) === tag)),
    ),
    h(
      "div.stack.tight",
      {},
      directory.note && notice("info", h("p.lines", {}, directory.note)),
      node && node.node.description !== tag && tagDescription(node),
      filtered(route, `Filter ${count(endpoints.length, "endpoint")}`, (matches, text) => {
        const shown = endpoints.filter(({ method, path, summary }) => matches(`${method} ${path} ${summary}`));
        return shown.length
          ? list(shown, endpointRow)
          : empty("Nothing matches", "No path or summary here has those words.", search(text));
      }),
    ),
  );
}

const tagDescription = ({ node: { description }, details }) =>
  details ? cutMarkdown(description.replace(/…?$/, "…"), () => details) : markdown(description);

async function loadEndpoints(collectionId) {
  const endpoints = [];
  let cursor;
  do {
    const page = await catalog("endpoint_by_collection", { collectionId, limit: PAGE, cursor });
    endpoints.push(...page.endpoints);
    cursor = page.cursor;
  } while (cursor);
  return endpoints;
}
