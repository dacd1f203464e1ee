// One's own accounts with APIs.

import { href, placeHref } from "../core/address.js";
import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { lastSegment } from "../core/format.js";
import { button, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { table } from "../parts/lists.js";
import { badge, empty, notice, pageHead, when } from "../parts/widgets.js";

const LIST = "/system/account/list";

export async function accountsPage(route) {
  const { items, missing = [], cursor } = await post(LIST);
  const connected = cursor ? await listAll(LIST) : items;
  const isNew = connected.some(({ domain }) => domain === route.query.connected);
  const all = [...connected, ...missing];
  return [
    pageHead({ title: "My accounts", details: "These APIs are called with your own account, never a shared one." }),
    isNew && notice("good", `Your ${route.query.connected} account is connected. Go back to what asked for it.`),
    all.length
      ? table(["API", "Status", "Sent to", ""], all, (account) => cells(account, route))
      : empty("No accounts to connect", "None of your APIs asks for an account of your own."),
  ];
}

function cells({ domain, scheme, connectedAt, origins = [] }, route) {
  async function connect() {
    const { url } = await post("/system/account/connect", { domain, scheme });
    route.go(href(`connect/${lastSegment(url)}`));
  }
  async function disconnect() {
    const effect = "Calls to it fail until you connect again. The token stays valid there until you revoke it.";
    if (!(await confirmed(`Disconnect your ${domain} account?`, "Disconnect", effect))) return;
    await post("/system/account/delete", { domain, scheme }).finally(route.reload);
    toast("Account disconnected");
  }
  return [
    [
      h("a.name", { href: placeHref(scheme === "mount" ? domain : `apis/${domain}`) }, domain),
      scheme !== "default" && h("p.hint", {}, scheme),
    ],
    connectedAt ? h("p.details", {}, badge("Connected", "good"), when(connectedAt)) : badge("Not connected"),
    origins.map((origin) => h("p.mono", {}, origin)),
    h(
      "div.actions.end",
      {},
      connectedAt
        ? [button("Connect again", connect, "small"), button("Disconnect", disconnect, "small danger")]
        : button("Connect", connect, "small primary"),
    ),
  ];
}
