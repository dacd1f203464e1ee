// Every spec that the key can see or administer.

import { href } from "../core/address.js";
import { adminPath, catalog, get, help, optional } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, lastSegment, sum } from "../core/format.js";
import { me } from "../core/session.js";
import { icon } from "../parts/icons.js";
import { filtered, list } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, empty, mockBadge, pageHead } from "../parts/widgets.js";

export async function catalogPage(route) {
  const [specs, info] = await Promise.all([loadSpecs(), catalog("info")]);
  const upload =
    me.admin.includes("write") && h("a.button.primary", { href: href("upload") }, icon("plus"), "Add an API");
  if (!specs.length) {
    const next = me.admin.includes("write")
      ? "Add an OpenAPI, Swagger or Postman document, and each of its operations becomes a tool for your agents."
      : "You cannot see any API. Ask an admin for wider access.";
    return [pageHead({ title: "APIs" }), empty("No APIs yet", next, upload)];
  }
  return [
    pageHead({
      title: "APIs",
      details: `${count(specs.length, "spec")} · ${count(info.specs.endpoints, "endpoint")}`,
      actions: upload,
    }),
    filtered(route, "Filter by name", (matches) => {
      const shown = specs.filter(({ domain, title }) => matches(`${domain} ${title}`));
      return shown.length
        ? list(shown, specRow)
        : empty("No API has that name", "To look inside them, press `/` and search.");
    }),
  ];
}

/** The tree has the specs that the key can read. The admin list adds their state, and those that are disabled. */
async function loadSpecs() {
  const [tree, admin, fileOf] = await Promise.all([
    optional(help("/apis")),
    me.admin.includes("read") ? optional(get(adminPath())) : null,
    me.admin.includes("read") ? loadManaged() : null,
  ]);
  const specs = new Map();
  for (const { path, description } of tree?.children ?? []) {
    specs.set(lastSegment(path), { domain: lastSegment(path), title: description });
  }
  for (const spec of admin?.specs ?? []) {
    const file = fileOf("spec", spec.domain);
    specs.set(spec.domain, { title: spec.collections[0]?.title, ...specs.get(spec.domain), ...spec, file });
  }
  return [...specs.values()].sort((a, b) => (a.domain < b.domain ? -1 : 1));
}

function specRow({ domain, title, settings, file, collections = [] }) {
  const anyHas = (name) => collections.some((collection) => collection.settings[name] ?? settings[name]);
  return h(
    "a.row",
    { href: href(`apis/${domain}`) },
    h("span.initial", { "aria-hidden": "true" }, domain[0]),
    h("div", {}, h("p.name", {}, title || domain), h("p.hint.mono", {}, domain)),
    managedBadge(file),
    collections.some((collection) => collection.refreshError) && badge("Refresh failed", "bad"),
    anyHas("disabled") && badge("Disabled", "warn"),
    anyHas("mock") && mockBadge(),
    settings && h("span.aside.amount", {}, count(sum(collections.map((each) => each.countMethods)), "endpoint")),
  );
}
