// Deleting a collection or a spec.

import { href } from "../core/address.js";
import { adminPath, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { listIfAllowed } from "../core/session.js";
import { specNamedBy } from "../keys/scopes.js";
import { button, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { card, notice, withCode } from "../parts/widgets.js";

export function deletion({ spec: { domain, collections }, collection, route }) {
  async function remove(segments, loss, next, ...leftovers) {
    const name = segments.join("/");
    const effect = `This removes ${loss}. It cannot be undone.`;
    if (!(await confirmed(`Delete ${name}?`, "Delete", effect, ...leftovers))) return;
    const expectCollections = collections.map(({ slug }) => slug).join();
    try {
      await request("DELETE", adminPath(...segments), { query: { expectCollections } });
    } catch (error) {
      await route.reload();
      throw error;
    }
    toast(`Deleted \`${name}\``);
    route.go(href(next));
  }
  const removeCollection = () => remove([domain, collection.slug], "its tools and all its revisions", `apis/${domain}`);
  const whole = `its settings and ${count(collections.length, "collection")}, with all revisions`;
  const removeSpec = async () => remove([domain], whole, "", await keysNotice(domain), await secretsNote(domain));

  return card(
    "Delete",
    h("p.hint", {}, "Agents lose these tools at once. Stored secrets and keys stay."),
    h(
      "div.actions",
      {},
      collection && collections.length > 1 && button("Delete this collection", removeCollection, "danger"),
      button("Delete this spec", removeSpec, "danger"),
    ),
  );
}

async function keysNotice(domain) {
  const keys = await listIfAllowed("sk");
  const naming = keys.filter(({ scopes }) => scopes.map(specNamedBy).includes(domain));
  const names = naming.map(({ owner }) => `\`${owner}\``).join(", ");
  const text = `These keys stay, and would reach a new spec named \`${domain}\`: ${names}. Revoke them under Keys.`;
  return naming.length > 0 && notice("warn", h("p", {}, withCode(text)));
}

async function secretsNote(domain) {
  const secrets = await listIfAllowed("secret");
  const used = secrets.filter(({ usedBy }) => usedBy.some((use) => use.domain === domain));
  return used.length > 0 && `These stay under Secrets: ${used.map(({ name }) => `\`${name}\``).join(", ")}.`;
}
