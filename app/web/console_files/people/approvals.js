// Held calls: the inbox, and one call with the exact request that it would send.

import { href, placeHref } from "../core/address.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { lastSegment } from "../core/format.js";
import { pretty } from "../core/json.js";
import { me } from "../core/session.js";
import { button, field, input, querySelect } from "../parts/controls.js";
import { claimed, hasUnseen, revealed } from "../parts/exact.js";
import { guardedButton } from "../parts/guarded.js";
import { asList, paged } from "../parts/lists.js";
import { badge, card, empty, facts, mockBadge, notice, pageHead, when } from "../parts/widgets.js";
import { requestText } from "../tool/reply.js";
import { countWaiting } from "./waiting.js";

const STATUSES = {
  pending: ["Waiting", "warn"],
  approved: ["Approved", "good"],
  used: ["Approved and used", "good"],
  denied: ["Denied", "bad"],
  expired: ["Expired"],
};
const EFFECT_TONES = { read: "info", write: "warn", destructive: "bad" };
const ALL = "all";
const UNSEEN =
  "This request has characters that cannot be seen, or that reorder text. They are marked by their numbers.";
const NOT_YOURS = "You cannot decide this. Give this page's address to an admin of the tool.";

export function approvalsPage(route) {
  countWaiting();
  return [inbox, approvalPage][route.path.length - 1]?.(route);
}

async function inbox(route) {
  const views = [...Object.entries(STATUSES).map(([name, [label]]) => [name, label]), [ALL, "All"]];
  const [status] = views.find(([name]) => name === route.query.status) ?? views[0];
  const load = (cursor) => post("/system/approval/list", { status: status === ALL ? null : status, opts: { cursor } });
  return [
    pageHead({
      title: "Approvals",
      details: "Calls that are held until someone approves them: your own, and those that you may decide.",
      actions: [querySelect(route, "status", "Show", views, status), button("Reload", route.reload)],
    }),
    (await paged(asList(row), load)) ??
      empty(status === "pending" ? "Nothing is waiting" : "None", "A scope set to “Hold” makes calls wait here."),
  ];
}

const asker = ({ owner, person, client }) => [claimed(person ?? owner), client && [" through ", claimed(client)]];

const row = (approval) =>
  h(
    "a.row",
    { href: href(`approvals/${approval.id}`) },
    h(
      "div",
      {},
      h("p.name", {}, claimed(approval.summary || lastSegment(approval.tool))),
      h("p.hint.mono", {}, approval.tool),
      h("p.hint", {}, asker(approval), " · ", when(approval.createdAt)),
    ),
    badge(...STATUSES[approval.status]),
  );

async function approvalPage(route) {
  const approval = await post("/system/approval/get", { id: route.path[1] });
  const { status, tool, summary, effect, owner, person, request, controls, decidedBy, decidedAt, note } = approval;
  const isHttp = !tool.startsWith("/system/") && request?.method;
  const text = isHttp ? requestText(request, { whole: true }) : pretty(request ?? {});
  const isOpen = status === "pending" || status === "approved";
  return h(
    "div.narrow.stack",
    {},
    pageHead({
      crumbs: [["Approvals", href("approvals")]],
      title: claimed(summary || lastSegment(tool)),
      details: [badge(...STATUSES[status]), badge(effect, EFFECT_TONES[effect]), isHttp && request.mock && mockBadge()],
    }),
    card(
      null,
      facts([
        ["Tool", isHttp ? h("a.mono", { href: placeHref(tool) }, tool) : h("span.mono", {}, tool)],
        ["Asked by", [asker(approval), person && h("span.hint", {}, ` (${owner})`)]],
        ["Asked", when(approval.createdAt)],
        ["Expires", isOpen && when(approval.expiresAt)],
        ["Also covers", controls && h("code", {}, revealed(JSON.stringify(controls)))],
        ["Decided", decidedBy && [when(decidedAt), " by ", decidedBy === me.owner ? "you" : claimed(decidedBy)]],
        ["Note", note && claimed(note)],
      ]),
    ),
    card(
      isHttp ? "The request" : "The arguments",
      hasUnseen(text) && notice("warn", UNSEEN),
      // Whole and never scrolled, so that nothing hides below its edge.
      h("pre.exact", { role: "group", "aria-label": "Request" }, revealed(text)),
      approval.canDecide ? decision(approval, route) : status === "pending" && notice("info", NOT_YOURS),
      status === "approved" && notice("good", "Its caller can now make this call, once."),
    ),
  );
}

function decision({ id, effect }, route) {
  const note = input({ maxlength: 1000 });
  const decide = (approve) =>
    post("/system/approval/decide", { id, approve, note: note.value.trim() || null }).finally(route.reload);
  return [
    field("Note", note, "Optional. The caller is shown it."),
    h(
      "div.actions.end",
      {},
      button("Deny", () => decide(false)),
      guardedButton("Approve", () => decide(true), effect === "destructive" ? "destroy" : "primary"),
    ),
  ];
}
