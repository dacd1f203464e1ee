// One mount with its health and its tools, and whatever is below that.

import { href, placeHref } from "../core/address.js";
import { NotFound, get, help, optional, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { can } from "../core/session.js";
import { noteButton } from "../pages/notes.js";
import { button, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { filtered, list } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, card, empty, errorNotice, facts, notice, pageHead, when } from "../parts/widgets.js";
import { EFFECTS, toolPage } from "../tool/page.js";
import { mountDialog } from "./dialog.js";
import { KINDS, healthBadge, healthNotices, serverOf } from "./health.js";
import { listPage } from "./list.js";

export const mountsPage = (route) => (route.path.length > 1 ? placePage(route) : listPage(route));

async function placePage(route) {
  const segments = route.path.slice(1);
  const path = segments.join("/");
  const crumbs = segments.slice(0, -1).map((name, at) => [name, placeHref(segments.slice(0, at + 1).join("/"))]);
  if (can("registry/list")) crumbs.unshift(["Mounts", href("mounts")]);
  // Help comes first, since it tries a mount that has never been listed, and so changes its health.
  const page = await help(`/${path}`).catch((error) => error);
  if (page.cmds?.[0]?.path === `/${page.node.path}`) return toolPage(route, { toolPath: `/${path}`, crumbs });
  const node = can("registry/get") && (await optional(post("/system/registry/get", { path })));
  const mount = node?.health && node;
  if (page instanceof NotFound && !mount) throw page;
  const isExplained = mount?.health.error && page.reason !== "not_connected";
  return [
    pageHead({
      crumbs,
      title: path,
      details: [
        mount && [healthBadge(mount.health), managedBadge((await loadManaged())("mount", path))],
        h("span", {}, mount?.description ?? page.node?.description),
      ],
      actions: [noteButton(route, path), mount && actions(mount, route)],
    }),
    mount && [healthNotices(mount.health), card(null, aboutMount(mount))],
    (!mount || mount.deviceId) && page.warning && notice("warn", page.warning),
    page.note && notice("info", h("p.lines", {}, page.note)),
    page instanceof Error ? !isExplained && errorNotice(page) : contents(page, route),
  ];
}

const aboutMount = ({ kind, config, health, registeredBy, updatedAt }) =>
  facts([
    ["Kind", KINDS[kind] ?? kind],
    ["Server", h("code", {}, serverOf({ kind, config }))],
    [
      "Credential",
      config.perUser ? "Each caller's own account" : config.auth ? "OAuth" : (config.authRef ?? config.skRef),
    ],
    ["Tools", [number(health.tools), health.listedAt && [", listed ", when(health.listedAt)]]],
    ["Last tried", health.error && health.checkedAt && when(health.checkedAt)],
    ["Registered", [when(updatedAt), " by ", h("code", {}, registeredBy)]],
  ]);

function contents({ cmds, children = [] }, route) {
  const items = [...children, ...cmds];
  const row = ({ path, name = path.split("/").at(-1), h: summary, description, effect, kind }) =>
    h(
      "a.row",
      { href: placeHref(path) },
      h("div", {}, h("p.name.mono", {}, name), h("p.hint", {}, summary ?? description)),
      h("span.aside", {}, effect ? badge(...EFFECTS[effect]) : kind),
    );
  if (!items.length) return empty("No tools", "There is nothing here that you may see.");
  return filtered(route, "Filter", (matches) => {
    const shown = items.filter((item) => matches(`${item.path} ${item.h ?? item.description}`));
    return shown.length ? list(shown, row) : empty("Nothing matches", "No tool has those words.");
  });
}

function actions(mount, route) {
  const { path, config, health } = mount;
  async function refresh() {
    // A failure shows in its health.
    await get(`/${path}/~help`, { refresh: 1 }).catch(() => {});
    await route.reload();
  }
  async function authorize() {
    const { authorizationUrl } = await post(`/${path}/~authorize`);
    if (authorizationUrl) return location.assign(authorizationUrl);
    toast("It is authorized");
    await route.reload();
  }
  async function unmount() {
    const effect = "Calls to its tools will fail, and the accounts that were connected to it are forgotten.";
    if (!(await confirmed(`Unmount ${path}?`, "Unmount", effect))) return;
    await post("/system/registry/delete", { path });
    toast("Unmounted");
    route.go(href("mounts"));
  }
  return [
    ["context", "skillhub"].includes(mount.kind) && h("a.button", { href: href(`stores/${path}`) }, "Contents"),
    config.auth &&
      !config.perUser &&
      can("registry/write") &&
      button("Authorize", authorize, health.error && "primary"),
    mount.deviceId
      ? h("a.button", { href: href("operations", { device: mount.deviceId }) }, "Queued calls")
      : button("Refresh", refresh),
    can("registry/update") && Object.hasOwn(KINDS, mount.kind) && button("Edit", () => mountDialog(route, mount)),
    can("registry/delete") && button("Unmount", unmount, "danger"),
  ];
}
