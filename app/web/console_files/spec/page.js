// A spec, one of its collections or one of their tags: the heading, and the tabs that the key may open.

import { href } from "../core/address.js";
import { NotFound, adminPath, catalog, get, help, optional } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, lastSegment, number, sum } from "../core/format.js";
import { can, me, rightsAt } from "../core/session.js";
import { button, tabBar } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { loadManaged, managedBadge, managedNotice } from "../parts/managed.js";
import { problemCount } from "../parts/report.js";
import { badge, mockBadge, pageHead } from "../parts/widgets.js";
import { agentDialog } from "../people/clients.js";
import { collectionsTab, endpointsTab } from "./browse.js";
import { credentialsTab } from "./credentials.js";
import { documentTab } from "./document.js";
import { revisionsTab } from "./revisions.js";
import { settingsTab } from "./settings.js";

export async function specPage(route) {
  const [, domain, slug] = route.path.map((segment) => segment.toLowerCase());
  const managed = me.admin.includes("read") ? loadManaged() : () => undefined;
  const [spec, rights, fileOf] = await Promise.all([loadSpec(domain), rightsAt(`apis/${domain}`), managed]);
  const only = spec.collections.length === 1 ? spec.collections[0] : undefined;
  const collection = slug ? spec.collections.find((each) => each.slug === slug) : only;
  if (slug && !collection) throw new NotFound();

  const file = (collection && fileOf("collection", `${domain}/${collection.slug}`)) ?? fileOf("spec", domain);
  const isAdmin = Boolean(spec.settings);
  const tabs = [
    collection ? ["", "Endpoints", endpointsTab] : ["", "Collections", collectionsTab],
    isAdmin && collection && ["document", ["Document", problemBadge(collection)], documentTab],
    isAdmin && collection && ["revisions", "Revisions", revisionsTab],
    isAdmin && ["credentials", "Credentials", credentialsTab],
    isAdmin && ["settings", "Settings", settingsTab],
  ].filter(Boolean);
  const [bar, [open, , render]] = tabBar(route, collection?.path ?? `apis/${domain}`, tabs);
  return [
    heading(spec, collection, rights, file),
    tabs.length > 1 && bar,
    open && managedNotice(file),
    await render({ spec, collection, route, rights }),
  ];
}

const problemBadge = ({ problems }) => problems.length > 0 && badge(number(problemCount(problems)), "warn");

/** As the admin routes describe it. For a key that may only read, what the catalog knows, in the same shape. */
async function loadSpec(domain) {
  const administered = me.admin.includes("read") && (await optional(get(adminPath(domain))));
  if (administered) return administered;
  const [{ children }, { specs }] = await Promise.all([help(`/apis/${domain}`), catalog("spec_list")]);
  const { collections } = await catalog("spec_by_id", { id: specs.find((spec) => spec.domain === domain).id });
  // The tree has the paths and the catalog the ids. Both list collections in the same order.
  return {
    domain,
    collections: children.map(({ path }, at) => ({
      ...collections[at],
      path,
      slug: lastSegment(path),
      title: collections[at].llmTitle,
    })),
  };
}

function heading({ domain, settings, collections }, collection, rights, file) {
  const shown = collection ? [collection] : collections;
  const inForce = (name) => collection?.settings?.[name] ?? settings?.[name];
  const upload = href("upload", { domain, name: collection?.name });
  return pageHead({
    crumbs: [
      ["APIs", href("")],
      [domain, href(`apis/${domain}`)],
    ],
    title: inForce("llmTitle") || collection?.title || domain,
    details: [
      h("code", {}, `/${collection?.path ?? `apis/${domain}`}`),
      count(sum(shown.map((each) => each.countMethods)), "endpoint"),
      managedBadge(file),
      inForce("mock") && mockBadge(),
      inForce("disabled") && badge("Disabled", "warn"),
      shown.some((each) => each.refreshError) && badge("Refresh failed", "bad"),
    ],
    actions: [
      can("audit/list") && h("a.button", { href: href("activity", { spec: domain }) }, "Calls"),
      rights.write && h("a.button", { href: upload }, icon("upload"), collection ? "New version" : "Add a document"),
      button("Connect an agent", () => agentDialog(domain), "primary"),
    ],
  });
}
