// The OAuth clients that act for whoever is signed in or, for an admin, for anyone; and how to connect one.

import { SERVICE, href } from "../core/address.js";
import { listAll, optional, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { can, listIfAllowed, me, service } from "../core/session.js";
import { mcpPath, newKeyDialog } from "../keys/dialog.js";
import { effectsBadge } from "../keys/scopes.js";
import { codeBlock } from "../parts/code.js";
import { button, field, select, switcher, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { claimed } from "../parts/exact.js";
import { table } from "../parts/lists.js";
import { badge, empty, pageHead, when, withCode } from "../parts/widgets.js";
import { toolSetDialog } from "../toolsets/dialog.js";

const LIST = "/system/grant/list";
const OTHER_ADDRESS = "The service knows itself by that address. If it is wrong, set `SPECBRIDGE_PUBLIC_URL`.";
const VIEWS = { mine: "Mine", all: "Everyone's" };

export async function clientsPage(route) {
  const seesAll = Boolean(await optional(post(LIST, { all: true, opts: { limit: 1 } })));
  const all = seesAll && route.query.of === "all";
  const [grants, names] = await Promise.all([listAll(LIST, { all }), all && holderNames()]);
  const headings = ["Client", ...(all ? ["Acts for"] : []), "May", "Renewed", ""];
  return [
    pageHead({
      title: "Connected clients",
      details: "Apps that were allowed to act for someone. Each chose its own name.",
      actions: [
        seesAll && switcher("Whose", VIEWS, all ? "all" : "mine", (of) => route.go(href("clients", { of }))),
        button("Connect an agent", () => agentDialog(""), "primary"),
      ],
    }),
    grants.length
      ? table(headings, grants, (grant) => cells(grant, names, route))
      : empty("No clients", "An MCP client that signs in with OAuth appears here, and so does `specbridge login`."),
  ];
}

async function holderNames() {
  const holders = (await Promise.all(["person", "sk"].map(listIfAllowed))).flat();
  return new Map(holders.map(({ id, name, owner }) => [id, name ?? owner]));
}

function cells({ id, holder, clientId, clientName, resource, narrowing, createdAt, renewedAt }, names, route) {
  async function disconnect() {
    const effect = h("p", {}, claimed(clientName), " loses access at once, until it is allowed again.");
    if (!(await confirmed("Disconnect this client?", "Disconnect", effect))) return;
    await post("/system/grant/delete", { id }).finally(route.reload);
    toast("Client disconnected");
  }
  const { paths, effects, admin } = narrowing ?? { admin: true };
  const host = clientId.startsWith("https:") && URL.parse(clientId)?.host;
  return [
    [h("p.name", {}, claimed(clientName)), h("p.hint", {}, host && `${host} · `, "Connected ", when(createdAt))],
    ...(names ? [[h("p.name", {}, names.get(holder)), h("p.hint.mono", {}, holder)]] : []),
    [
      h(
        "p.details",
        {},
        paths?.map((path) => h("code", {}, path)) ?? "All APIs",
        effectsBadge(effects),
        admin && badge("admin too", "warn"),
      ),
      resource && h("p.hint", {}, `Only at ${resource}`),
    ],
    when(renewedAt),
    h("div.actions.end", {}, button("Disconnect", disconnect, "small danger")),
  ];
}

/** The two ways to connect an agent: by the URL alone, or with a new key for `domain`. `set` names a tool set. */
export async function agentDialog(domain, set = "") {
  const proof = service.signInUrl ? "its user signs in" : "its user enters a key, which the client never sees";
  const sets = await listIfAllowed("toolset");
  const options = [["", "Search and call, or a small API's own tools"], ...sets.map(({ name }) => [name, name])];
  const tools = select(options, { value: set, onchange: showUrl });
  const url = h("div", {});
  function showUrl() {
    fill(url, codeBlock(service.address + mcpPath(tools.value), "MCP URL"));
  }
  function withKey() {
    dialog.close();
    return newKeyDialog(
      domain,
      undefined,
      sets.find(({ name }) => name === tools.value),
    );
  }
  function newSet() {
    dialog.close();
    toolSetDialog({ tools: domain ? [`apis/${domain}`] : [] }, (name) => agentDialog(domain, name));
  }
  showUrl();
  const dialog = openDialog(
    "Connect an agent",
    sets.length > 0 && field("Tools", tools, "With a tool set, the agent is given just the tools in it."),
    can("toolset/write") && can("toolset/list") && h("div.actions", {}, button("New tool set", newSet, "small")),
    h("h3", {}, "With just the URL"),
    h("p", {}, `Give this to an MCP client that has OAuth. It opens a browser, where ${proof}.`),
    url,
    service.address !== SERVICE && h("p.hint", {}, withCode(OTHER_ADDRESS)),
    h("p.hint", {}, `There they can limit it to ${domain || "some APIs"}, or to reading.`),
    can("sk/write") && [
      h("h3", {}, "With a key of its own"),
      h("p", {}, "For an agent that runs unattended, or a client without OAuth."),
      h("div.actions", {}, button("Make a key", withKey, me.person ? undefined : "primary")),
    ],
  );
}
