// Roles, and the people who have signed in.

import { href } from "../core/address.js";
import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can, me, service } from "../core/session.js";
import { scopeLine } from "../keys/scopes.js";
import { jsonBlock } from "../parts/code.js";
import { button, tabBar, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { claimed } from "../parts/exact.js";
import { icon } from "../parts/icons.js";
import { filtered, table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, empty, pageHead, when } from "../parts/widgets.js";
import { roleDialog } from "./role-dialog.js";

export const managesPeople = () => Boolean(service.signInUrl) && (can("role/list") || can("person/list"));

export async function peoplePage(route) {
  const tabs = [
    can("role/list") && ["", "Roles", rolesTab],
    can("person/list") && ["people", "Who has signed in", peopleTab],
  ].filter(Boolean);
  const [bar, [, , render]] = tabBar(route, "people", tabs);
  return [
    pageHead({
      title: "People",
      details: "A person has the access of every role that matches what the identity provider says of them.",
      actions: can("role/write") && button([icon("plus"), "New role"], () => roleDialog(null, route.reload), "primary"),
    }),
    bar,
    await render(route),
  ];
}

async function rolesTab(route) {
  const [roles, fileOf] = await Promise.all([listAll("/system/role/list"), loadManaged()]);
  async function remove({ name }) {
    if (!(await confirmed(`Delete ${name}?`, "Delete", "Its people and their clients lose its access at once.")))
      return;
    await post("/system/role/delete", { name }).finally(route.reload);
    toast("Role deleted");
  }
  if (!roles.length) return empty("No roles yet", "Nobody can sign in until a role matches them.");
  return table(["Role", "Matches", "Access", ""], roles, (role) => [
    [h("p.name", {}, role.name), h("p.hint", {}, role.description), managedBadge(fileOf("role", role.name))],
    matchLines(role.match),
    role.scopes.length ? role.scopes.map((scope) => scopeLine(scope)) : h("p.hint", {}, "None"),
    h(
      "div.actions.end",
      {},
      can("role/write") && button("Edit", () => roleDialog(role, route.reload), "small"),
      can("role/delete") && button("Delete", () => remove(role), "small danger"),
    ),
  ]);
}

function matchLines(match) {
  const line = ([claim, wanted]) => h("p.details", {}, h("code", {}, claim), [wanted].flat().join(" or "));
  return Object.keys(match).length ? Object.entries(match).map(line) : badge("Anyone at the provider", "warn");
}

async function peopleTab(route) {
  const people = await listAll("/system/person/list");
  async function remove({ id, name }) {
    const effect = "Their sessions and clients end, and their accounts are forgotten.";
    const rest = id === me.id ? "That is you." : "They can sign in again while a role matches them.";
    if (!(await confirmed(`Remove ${name}?`, "Remove", effect, rest))) return;
    await post("/system/person/delete", { id }).finally(route.reload);
    toast("Person removed");
  }
  const cells = (person) => [
    [h("p.name", {}, claimed(person.name)), h("p.hint.mono", {}, person.id)],
    h(
      "p.details",
      {},
      person.roles.length ? person.roles.map((name) => badge(name, "info")) : badge("No role", "warn"),
    ),
    when(person.checkedAt),
    h(
      "div.actions.end",
      {},
      button("Claims", () => openDialog(`Claims of ${person.name}`, jsonBlock(person.claims, "Claims")), "small"),
      can("audit/list") && h("a.button.small", { href: href("activity", { key: person.id }) }, "Calls"),
      can("person/delete") && button("Remove", () => remove(person), "small danger"),
    ),
  ];
  if (!people.length) return empty("Nobody yet", "People appear here once they have signed in with a role.");
  return filtered(route, "Filter by name or role", (matches) => {
    const shown = people.filter(({ id, name, roles }) => matches([id, name, ...roles].join(" ")));
    const headings = ["Person", "Roles", "Checked", ""];
    return shown.length ? table(headings, shown, cells) : empty("Nothing matches", "Nobody has that name or role.");
  });
}
