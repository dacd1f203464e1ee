// The keys that callers use.

import { href } from "../core/address.js";
import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can } from "../core/session.js";
import { button, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { newKeyDialog } from "../parts/new-key.js";
import { badge, pageHead, table, when } from "../parts/widgets.js";

const ADMIN_KEY_ID = "admin";

export async function keysPage(route) {
  const { items } = await listAll("/system/sk/list");
  return [
    pageHead({
      title: "Keys",
      details: "Give each agent a key of its own, with only the access that it needs.",
      actions: button([icon("plus"), "New key"], () => newKeyDialog("", route.reload), "primary"),
    }),
    table(["Name", "Access", "Status", "Created", ""], items.toReversed(), (key) => [
      [h("p.name", {}, key.owner), h("p.hint.mono", {}, key.id)],
      key.scopes.map(scopeLine),
      status(key),
      when(key.createdAt),
      h("div.actions.end", {}, actions(key, route)),
    ]),
  ];
}

function scopeLine({ pattern, actions, effect, effects }) {
  const narrowed = effects && (effects.join() === "read" ? "read-only" : `only ${effects.join(", ")}`);
  return h(
    "p.details",
    {},
    effect === "deny" && badge("deny", "bad"),
    h("code", {}, pattern),
    actions.join(", "),
    narrowed && badge(narrowed, "info"),
  );
}

function status({ disabled, expiresAt }) {
  if (disabled) return badge("Disabled", "warn");
  if (expiresAt && new Date(expiresAt) < Date.now()) return badge("Expired", "bad");
  return [badge("Active", "good"), expiresAt && h("p.hint", {}, "Expires ", when(expiresAt))];
}

function actions({ id, owner, disabled }, route) {
  async function toggle() {
    await post("/system/sk/update", { id, patch: { disabled: !disabled } });
    await route.reload();
  }
  async function revoke() {
    if (!(await confirmed(`Revoke ${owner}?`, "Whoever holds this key loses access at once, for good.", "Revoke")))
      return;
    await post("/system/sk/delete", { id });
    toast("Key revoked");
    await route.reload();
  }
  const toggler = Object.assign(button(disabled ? "Enable" : "Disable", toggle, "small"), { id: `toggle-${id}` });
  return [
    can("audit/list") && h("a.button.small", { href: href("activity", { key: id }) }, "Calls"),
    id !== ADMIN_KEY_ID && [toggler, button("Revoke", revoke, "small danger")],
  ];
}
