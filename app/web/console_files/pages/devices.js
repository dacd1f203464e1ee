// The devices that have connected, the calls that were queued for them, and one such call with its outcome.

import { SERVICE, href, placeHref } from "../core/address.js";
import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { lastSegment, number } from "../core/format.js";
import { can } from "../core/session.js";
import { codeBlock, jsonBlock } from "../parts/code.js";
import { button, querySelect, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { claimed } from "../parts/exact.js";
import { asTable, filtered, paged, table } from "../parts/lists.js";
import { badge, card, empty, facts, notice, pageHead, when } from "../parts/widgets.js";

const PRESENCES = { online: ["Online", "good"], offline: ["Offline"], stale: ["Not heard from", "warn"] };
const STATES = {
  queued: ["Queued", "info"],
  claimed: ["With the device", "info"],
  succeeded: ["Succeeded", "good"],
  failed: ["Failed", "bad"],
  rejected: ["Rejected", "bad"],
  result_unknown: ["Outcome unknown", "warn"],
  cancelled: ["Cancelled"],
  expired: ["Expired"],
};
const UNFINISHED = ["queued", "claimed"];
const MAY_HAVE_RUN = "It may have taken effect. Check before you repeat it.";

export async function devicesPage(route) {
  const devices = await listAll("/system/device/list");
  async function unmount({ path }) {
    const effect = "Its connection is closed. Its key can connect it again, unless you revoke that too.";
    if (!(await confirmed(`Unmount ${path}?`, "Unmount", effect))) return;
    await post("/system/registry/delete", { path }).finally(route.reload);
    toast("Unmounted");
  }
  const cells = (device) => [
    [h("a.name.mono", { href: placeHref(device.path) }, device.deviceId), h("p.hint", {}, device.description)],
    [
      badge(...PRESENCES[device.presence.state]),
      device.presence.state !== "online" &&
        device.presence.lastSeenAt &&
        h("p.hint", {}, "Last seen ", when(device.presence.lastSeenAt)),
    ],
    number(device.tools),
    h("a", { href: href("operations", { device: device.deviceId }) }, `${number(device.pending)} waiting`),
    h("div.actions.end", {}, can("registry/delete") && button("Unmount", () => unmount(device), "small danger")),
  ];
  return [
    pageHead({
      title: "Devices",
      details: "Programs that dial in from behind a firewall, and offer tools.",
      actions: [h("a.button", { href: href("operations") }, "Queued calls"), button("Reload", route.reload)],
    }),
    devices.length
      ? filtered(route, "Filter by id or presence", (matches) => {
          const shown = devices.filter((each) =>
            matches(`${each.deviceId} ${each.description} ${each.presence.state}`),
          );
          const headings = ["Device", "Presence", "Tools", "Mailbox", ""];
          return shown.length ? table(headings, shown, cells) : empty("Nothing matches", "No device has that name.");
        })
      : howToConnect(),
  ];
}

const howToConnect = () =>
  card(
    "No device has connected",
    h("p", {}, "Make a key that may register at device/NAME/**. Then run this beside the private API:"),
    codeBlock(
      `export SPECBRIDGE_URL=${SERVICE} SPECBRIDGE_KEY=…\n` + "specbridge connect DOCUMENT --id NAME --base-url URL",
      "Command",
    ),
  );

export const operationsPage = (route) => [operationList, operationPage][route.path.length - 1]?.(route);

const crumbsAbove = () => (can("device/list") ? [["Devices", href("devices")]] : []);

async function operationList(route) {
  const { device, state } = route.query;
  const states = Object.hasOwn(STATES, state) ? [state] : [];
  const load = (cursor) => post("/system/operation/list", { deviceId: device || null, opts: { cursor, states } });
  const cells = (each) => [
    [
      h("a.name", { href: href(`operations/${each.operationId}`) }, lastSegment(each.targetPath)),
      h("p.hint.mono", {}, each.targetPath),
    ],
    badge(...STATES[each.state]),
    claimed(each.caller.owner),
    when(each.createdAt),
  ];
  const views = [["", "Any state"], ...Object.entries(STATES).map(([name, [label]]) => [name, label])];
  return [
    pageHead({
      crumbs: crumbsAbove(),
      title: device ? `Queued calls of ${device}` : "Queued calls",
      details: "Your own, and those of the tools that you administer.",
      actions: [querySelect(route, "state", "State", views), button("Reload", route.reload)],
    }),
    (await paged(asTable(["Tool", "State", "By", "Queued"], cells), load)) ??
      empty("None", "A call to a device's tool is queued with `~delivery`."),
  ];
}

async function operationPage(route) {
  const [, operationId] = route.path;
  const operation = await post("/system/operation/get", { operationId });
  const { state, targetPath, cancelRequestedAt, terminalAt } = operation;
  const isUnfinished = UNFINISHED.includes(state);
  async function cancel() {
    const effect = state === "queued" ? "It will not run." : "The device has it, and is only asked to stop.";
    if (!(await confirmed("Cancel this call?", "Cancel the call", effect))) return;
    await post("/system/operation/cancel", { operationId }).finally(route.reload);
  }
  return [
    pageHead({
      crumbs: [...crumbsAbove(), ["Queued calls", href("operations")]],
      title: lastSegment(targetPath),
      details: [badge(...STATES[state]), h("span.mono", {}, operationId)],
      actions: isUnfinished && [
        button("Reload", route.reload),
        !cancelRequestedAt && button("Cancel the call", cancel, "danger"),
      ],
    }),
    operation.executionMayHaveOccurred && notice("warn", MAY_HAVE_RUN),
    card(
      null,
      facts([
        ["Tool", h("a.mono", { href: placeHref(targetPath) }, targetPath)],
        ["Queued", [when(operation.createdAt), " by ", claimed(operation.caller.owner)]],
        ["Claims", number(operation.attempt)],
        ["Asked to stop", cancelRequestedAt && when(cancelRequestedAt)],
        isUnfinished ? ["Expires", when(operation.expiresAt)] : ["Ended", when(terminalAt)],
      ]),
    ),
    "result" in operation && card("Result", jsonBlock(operation.result, "Result")),
    operation.error && card("Error", h("p.lines", {}, operation.error.message), jsonBlock(operation.error, "Error")),
  ];
}
