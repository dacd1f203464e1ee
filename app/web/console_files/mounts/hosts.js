// The hosts whose gateways may be mounted.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can } from "../core/session.js";
import { button, field, input, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { table } from "../parts/lists.js";
import { empty, when, withCode } from "../parts/widgets.js";

export async function hostsTab(route) {
  const { items } = await post("/system/federation/list");
  async function remove(host) {
    if (!(await confirmed(`Remove ${host}?`, "Remove", "Its mounts stay, and fail until it is back."))) return;
    await post("/system/federation/remove", { host }).finally(route.reload);
    toast("Host removed");
  }
  const cells = ({ host, removable, updatedAt }) => [
    h("p.name.mono", {}, host),
    removable ? when(updatedAt) : h("span", {}, withCode("By `SPECBRIDGE_REMOTE_HOSTS`")),
    h(
      "div.actions.end",
      {},
      removable && can("federation/remove") && button("Remove", () => remove(host), "small danger"),
    ),
  ];
  return items.length
    ? table(["Host", "Added", ""], items, cells)
    : empty("No hosts yet", "Another gateway can be mounted only if its host is listed here.");
}

export function hostDialog(route) {
  const host = input({ name: "host", required: true, placeholder: "gateway.example.com" });
  async function save() {
    await post("/system/federation/add", { host: host.value.trim() });
    toast("Host added");
    await route.reload();
  }
  formDialog("Add a host", "Add", save, field("Host", host, "Without a scheme or a port. It covers its subdomains."));
}
