// The list of mounts, beside those of the plugins and the hosts that mounts can be made from.

import { placeHref } from "../core/address.js";
import { NotFound, listAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { can } from "../core/session.js";
import { button, tabBar } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { filtered, table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { empty, pageHead, when } from "../parts/widgets.js";
import { mountDialog } from "./dialog.js";
import { KINDS, healthBadge, serverOf } from "./health.js";
import { hostDialog, hostsTab } from "./hosts.js";
import { pluginDialog, pluginsTab } from "./plugins.js";

const HEADINGS = ["Path", "Kind", "Health", "Tools", "Listed"];
const ABOUT = "MCP servers, HTTP tools, other gateways and plugins. Agents use their tools as they do an API's.";

export const openTabs = () =>
  [
    can("registry/list") && ["", "Mounted", mountedTab, can("registry/write") && ["Add a mount", mountDialog]],
    can("plugin/list") && ["plugins", "Plugins", pluginsTab, can("plugin/write") && ["Add a plugin", pluginDialog]],
    can("federation/list") && ["hosts", "Gateway hosts", hostsTab, can("federation/add") && ["Add a host", hostDialog]],
  ].filter(Boolean);

export async function listPage(route) {
  const tabs = openTabs();
  if (!tabs.length) throw new NotFound();
  const [bar, [, , render, adding]] = tabBar(route, "mounts", tabs);
  const [label, openForm] = adding || [];
  const add = adding && button([icon("plus"), label], () => openForm(route), "primary");
  return [pageHead({ title: "Mounts", details: ABOUT, actions: add }), tabs.length > 1 && bar, await render(route)];
}

async function mountedTab(route) {
  const [nodes, fileOf] = await Promise.all([listAll("/system/registry/list"), loadManaged()]);
  const mounts = nodes.filter(({ health }) => health);
  // The upload page leads here with an MCP server's URL.
  if (can("registry/write") && route.query.url) {
    await mountDialog(route, { config: { url: route.query.url } });
    route.remember({ url: "" });
  }
  const cells = (mount) => [
    [
      h("a.name.mono", { href: placeHref(mount.path) }, mount.path),
      h("p.hint", {}, mount.description),
      managedBadge(fileOf("mount", mount.path)),
    ],
    [KINDS[mount.kind] ?? mount.kind, h("p.hint.mono", {}, serverOf(mount))],
    healthBadge(mount.health),
    number(mount.health.tools),
    mount.health.listedAt ? when(mount.health.listedAt) : "Never",
  ];
  return mounts.length
    ? filtered(route, "Filter by path, kind or health", (matches) => {
        const shown = mounts.filter(({ path, kind, health }) => matches(`${path} ${kind} ${health.state}`));
        return shown.length ? table(HEADINGS, shown, cells) : empty("Nothing matches", "No mount has that name.");
      })
    : empty("Nothing is mounted", "Add an MCP server by its URL, and its tools can be searched and called here.");
}
