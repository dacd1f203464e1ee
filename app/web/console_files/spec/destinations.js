// Where calls go, as the service works it out.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { button, field, input, toast } from "../parts/controls.js";
import { formDialog } from "../parts/forms.js";
import { list } from "../parts/lists.js";
import { card, mockBadge, withCode } from "../parts/widgets.js";
import { inForce } from "./level.js";

export function destinationsCard({ spec, route, rights }, level) {
  const all = level.collections.flatMap((collection) => collection.destinations.map((each) => [collection, each]));

  function row([collection, destination]) {
    const { url, operations } = destination;
    const isMock = inForce(spec, collection, "mock");
    const canMap = rights.write && url && !inForce(spec, collection, "baseUrl");
    const source = `\`${collection.slug}\`, ${count(operations, "operation")}: ${sourceOf(spec, collection, destination)}`;
    return h(
      "div.row.wraps",
      {},
      h(
        "div",
        {},
        h("p.mono", {}, url ?? "No server"),
        h("p.hint", {}, withCode(source)),
        isMock && h("p.details", {}, mockBadge(), "Nothing is sent while mock mode is on."),
      ),
      canMap && button("Map", () => askForMapping(level, destination, route), "small"),
    );
  }
  return all.length > 0 && card("Where calls go", list(all, row, { name: "destinations" }));
}

function sourceOf(spec, collection, { url, replaces }) {
  if (!url) return "the document names none that can be used, so set a base URL";
  if (collection.settings.baseUrl) return "the collection's own base URL";
  if (spec.settings.baseUrl) return "the spec's base URL";
  return replaces ? `mapped from the document's ${replaces}` : "the document's server";
}

function askForMapping(level, { origin, replaces }, route) {
  const theirs = replaces ?? origin;
  const isSameOrigin = (written) => URL.canParse(written) && new URL(written).origin === new URL(theirs).origin;
  const key = Object.keys(level.own.servers ?? {}).find(isSameOrigin) ?? theirs;
  const stored = level.own.servers?.[key];
  const ours = input({ type: "url", name: "servers", value: stored, placeholder: origin, autofocus: true });
  async function save() {
    await level.change({ servers: { [key]: ours.value.trim() || null } }, { servers: { [key]: stored ?? null } });
    toast("Mapping saved");
    await route.reload();
  }
  const hint = `It takes the place of ${theirs} in \`${level.name}\`, and paths stay. Leave it empty for no mapping.`;
  formDialog(`Map ${theirs}`, "Save mapping", save, field("Send these calls to", ours, hint));
}
