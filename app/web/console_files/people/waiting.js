// The top bar's link to the approvals, with a count of those that wait for whoever is signed in.

import { href } from "../core/address.js";
import { listAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { icon } from "../parts/icons.js";

const EVERY_MS = 60_000;
const figure = h("span.count", { hidden: true });
const link = h("a.icon-button", { href: href("approvals"), title: "Approvals" }, icon("inbox"), figure);

export async function countWaiting() {
  // The count is an aid, so a failure to get it is not worth a message.
  const pending = await listAll("/system/approval/list", { status: "pending" }).catch(() => []);
  const waiting = pending.filter(({ canDecide }) => canDecide).length;
  Object.assign(figure, { hidden: !waiting, textContent: waiting > 99 ? "99+" : waiting });
  link.ariaLabel = waiting ? `Approvals, ${waiting} waiting` : "Approvals";
}

export function inboxLink() {
  const countIfSeen = () => document.hidden || countWaiting();
  setInterval(countIfSeen, EVERY_MS);
  addEventListener("visibilitychange", countIfSeen);
  countWaiting();
  return link;
}
