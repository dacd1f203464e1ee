// What a tab's changes apply to: one collection, or its whole spec.

import { href } from "../core/address.js";
import { adminPath, configure } from "../core/api.js";
import { switcher } from "../parts/controls.js";

const LEVELS = { collection: "This collection", spec: "Whole spec" };

/**
 * `own` are the settings stored at this level, and `inherited` those that fill in for the rest. `collections` are the
 * ones that it applies to. `change(patch, seen)` is refused unless the settings in `seen` are still stored.
 */
export function levelOf(spec, collection) {
  const segments = collection ? [spec.domain, collection.slug] : [spec.domain];
  return {
    name: segments.join("/"),
    slug: collection?.slug,
    own: (collection ?? spec).settings,
    inherited: collection ? spec.settings : {},
    collections: collection ? [collection] : spec.collections,
    change: (patch, seen, origins) =>
      configure(adminPath(...segments), { ...patch, "~expect": { settings: seen, origins } }),
  };
}

/** The level that the address names, and a switch for it. A collection that has no other stands for its spec. */
export function chosenLevel({ spec, collection, route }) {
  const usual = spec.collections.length > 1 ? "collection" : "spec";
  const chosen = !collection ? "spec" : Object.hasOwn(LEVELS, route.query.scope) ? route.query.scope : usual;
  const choose = (scope) => route.go(href(collection.path, { tab: route.query.tab, scope }));
  return [
    levelOf(spec, chosen === "collection" ? collection : undefined),
    collection && switcher("Applies to", LEVELS, chosen, choose),
  ];
}

export const inForce = (spec, collection, name) => collection.settings[name] ?? spec.settings[name];
