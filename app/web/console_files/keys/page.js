// The keys that callers use.

import { href } from "../core/address.js";
import { adminPath, get, listAll, optional, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can, me, replaceKey, rightsAt } from "../core/session.js";
import { button, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, pageHead, when } from "../parts/widgets.js";
import { editKeyDialog, newKeyDialog, showKey } from "./dialog.js";
import { scopeLine, specNamedBy } from "./scopes.js";

const ADMIN_KEY_ID = "admin";

export async function keysPage(route) {
  const [keys, fileOf] = await Promise.all([listAll("/system/sk/list"), loadManaged()]);
  const absent = await absentSpecs(keys);
  return [
    pageHead({
      title: "Keys",
      details: "Give each agent a key of its own, with only the access that it needs.",
      actions: can("sk/write") && button([icon("plus"), "New key"], () => newKeyDialog("", route.reload), "primary"),
    }),
    table(["Name", "Access", "Status", "Created", ""], keys.toReversed(), (key) => [
      [
        h("p.name", {}, key.owner),
        h("p.hint.mono", {}, key.id),
        h("p.hint", {}, key.description),
        managedBadge(fileOf("key", key.id)),
      ],
      [
        key.scopes.length ? key.scopes.map((scope) => scopeLine(scope, absent)) : h("p.hint", {}, "None"),
        key.rateLimit && h("p.hint", {}, `At most ${key.rateLimit}`),
      ],
      status(key),
      when(key.createdAt),
      h("div.actions.end", {}, actions(key, route)),
    ]),
  ];
}

/** Those that a key names, and that this key would see if they existed. */
async function absentSpecs(keys) {
  const listed = me.admin.includes("read") && (await optional(get(adminPath())));
  if (!listed) return [];
  const named = new Set(keys.flatMap(({ scopes }) => scopes.map(specNamedBy)).filter(Boolean));
  const unlisted = [...named].filter((name) => !listed.specs.some(({ domain }) => domain === name));
  const rights = await Promise.all(unlisted.map((name) => rightsAt(`apis/${name}`)));
  return unlisted.filter((_, at) => rights[at].read);
}

function status({ disabled, expiresAt }) {
  if (disabled) return badge("Disabled", "warn");
  if (expiresAt && new Date(expiresAt) < Date.now()) return badge("Expired", "bad");
  return [badge("Active", "good"), expiresAt && h("p.hint", {}, "Expires ", when(expiresAt))];
}

function actions(key, route) {
  const { id, owner, disabled } = key;
  const own = id === me.id && "You are signed in with it, and will be signed out.";
  async function toggle() {
    if (own && !(await confirmed(`Disable ${owner}?`, "Disable", own))) return;
    await post("/system/sk/update", { id, patch: { disabled: !disabled } });
    await route.reload();
  }
  async function rotate() {
    const effect =
      "It gets a new secret and keeps all else. The old one stops at once, as do clients connected with it.";
    if (!(await confirmed(`Rotate ${owner}?`, "Rotate", effect))) return;
    const { secret } = await post("/system/sk/rotate", { id });
    // At once, since a refusal of the old secret would reload the page and lose the new one.
    if (own) replaceKey(secret);
    showKey(secret);
  }
  async function revoke() {
    const effect = `Whoever holds \`${id}\` loses access at once, for good.`;
    if (!(await confirmed(`Revoke ${owner}?`, "Revoke", effect, own))) return;
    await post("/system/sk/delete", { id });
    toast("Key revoked");
    await route.reload();
  }
  const toggler = Object.assign(button(disabled ? "Enable" : "Disable", toggle, "small"), { id: `toggle-${id}` });
  return [
    can("audit/list") && h("a.button.small", { href: href("activity", { key: id }) }, "Calls"),
    id !== ADMIN_KEY_ID && [
      can("sk/update") && [button("Edit", () => editKeyDialog(key, route.reload), "small"), toggler],
      can("sk/rotate") && button("Rotate", rotate, "small"),
      can("sk/delete") && button("Revoke", revoke, "small danger"),
    ],
  ];
}
