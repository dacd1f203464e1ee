// Calls and admin changes. The service filters and counts them, over all of its records.

import { href, placeHref } from "../core/address.js";
import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, number } from "../core/format.js";
import { PERIODS, callCharts } from "../parts/chart.js";
import { button, querySelect } from "../parts/controls.js";
import { claimed } from "../parts/exact.js";
import { asTable, paged } from "../parts/lists.js";
import { badge, card, empty, figures, pageHead, when } from "../parts/widgets.js";

const PAGE = 50;
const HOUR_MS = 3_600_000;
const RANGES = [
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
const KINDS = [
  ["", "API calls"],
  ["change", "Admin changes"],
  ["lookup", "Lookups"],
  ["all", "All requests"],
];
const FAILED = "failed";
const OUTCOMES = { ok: ["OK", "good"], mock: ["Mock", "mock"], dry_run: ["Dry run", "info"] };
const TOOL_PATH = /^\/apis(\/[^/]+){4}$|^(?!\/(apis|catalog|system)\/)(\/[^/~]+){2,}$/;

export async function activityPage(route) {
  const { key, spec, outcome } = route.query;
  const [hours] = RANGES.find(([value]) => value === route.query.hours) ?? RANGES[1];
  const [kind] = KINDS.find(([value]) => value === route.query.kind) ?? KINDS[0];
  const filter = {
    kind: kind === "all" ? undefined : kind || "call",
    keyId: key,
    spec,
    ...(outcome === FAILED ? { failed: true } : { outcome }),
    since: new Date(Date.now() - hours * HOUR_MS),
    consoleReads: false,
  };
  const summary = await post("/system/audit/summary", { ...filter, periods: PERIODS });
  const revoked = new Set(summary.keys.filter((each) => each.revoked).map(({ id }) => id));
  const names = new Map(summary.keys.map(({ id, owner }) => [id, owner]));
  const records = await paged(
    asTable(["When", "Tool", "Who", "Outcome", "Latency"], (record) => cells(record, revoked, names)),
    (cursor) => post("/system/audit/list", { ...filter, until: summary.until, opts: { limit: PAGE, cursor } }),
  );
  const noun = kind ? "Request" : "Call";
  const isNarrowed = key || spec || outcome;
  return [
    pageHead({
      title: "Activity",
      details: "Who called what, and how it went.",
      actions: button("Reload", route.reload),
    }),
    h(
      "div.filters",
      { role: "group", "aria-label": "Filters" },
      querySelect(route, "kind", "Show", KINDS, kind),
      pickers(route, summary),
      querySelect(route, "hours", "Period", RANGES, hours),
    ),
    records
      ? [card(null, totals(summary, noun), callCharts(summary, noun)), records]
      : empty(
          isNarrowed ? "Nothing matches in this period" : "Nothing in this period",
          "Calls from agents, the command line and this console appear here.",
          isNarrowed && h("a.button", { href: href("activity", { kind, hours }) }, "Clear the filters"),
        ),
  ];
}

const totals = ({ calls, errors, medianMs, p95Ms }, noun) =>
  figures([
    [`${noun}s`, number(calls)],
    ["Errors", [number(errors), h("small", {}, `${((100 * errors) / Math.max(calls, 1)).toFixed(1)}%`)]],
    ["Median latency", duration(medianMs)],
    ["95th percentile", duration(p95Ms)],
  ]);

function pickers(route, { outcomes, specs, keys }) {
  const counted = (value, label, calls) => [value, `${label} (${number(calls)})`];
  function picker(name, label, fixed, options) {
    const chosen = route.query[name];
    const all = [...fixed, ...options];
    const isListed = !chosen || all.some(([value]) => value === chosen);
    return querySelect(route, name, label, isListed ? all : [...all, counted(chosen, chosen, 0)]);
  }
  return [
    picker(
      "outcome",
      "Outcome",
      [
        ["", "Any outcome"],
        [FAILED, "Any error"],
      ],
      Object.entries(outcomes).map(([name, calls]) => counted(name, outcomeOf(name)[0], calls)),
    ),
    picker(
      "spec",
      "API",
      [["", "Any API"]],
      Object.entries(specs).map(([domain, calls]) => counted(domain, domain, calls)),
    ),
    picker(
      "key",
      "Key or person",
      [["", "Anyone"]],
      keys.map(({ id, owner, calls, revoked }) => counted(id, `${owner} · ${id}${revoked ? " · revoked" : ""}`, calls)),
    ),
  ];
}

const outcomeOf = (name) => OUTCOMES[name] ?? [name, "bad"];

function cells(record, revoked, names) {
  const { at, tool, subject, keyId, owner, person, client, entrance, outcome, reason, approvedBy } = record;
  return [
    when(at),
    [
      TOOL_PATH.test(tool) ? h("a.mono", { href: placeHref(tool) }, tool) : h("span.mono", {}, tool),
      subject && h("p.hint", {}, subject),
    ],
    [
      h("p.details", {}, h("span.name", {}, claimed(person ?? owner)), revoked.has(keyId) && badge("Revoked", "warn")),
      client && h("p.hint", {}, "through ", claimed(client)),
      h("p.hint.mono", {}, [keyId, entrance].filter(Boolean).join(" · ")),
    ],
    [
      h("p.details", {}, badge(...outcomeOf(outcome)), record.upstreamStatus),
      h("p.hint", {}, reason),
      approvedBy && h("p.hint", {}, `Approved by ${names.get(approvedBy) ?? approvedBy}`),
    ],
    h("span.unbroken", {}, duration(record.durationMs)),
  ];
}
