// Recent calls and admin changes.

import { href } from "../core/address.js";
import { listAll } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, number } from "../core/format.js";
import { callCharts, isError, percentile } from "../parts/chart.js";
import { button, select } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { badge, card, empty, figures, notice, pageHead, table, when } from "../parts/widgets.js";

const MOST_RECORDS = 2000;
const FIRST_SHOWN = 50;
const HOUR_MS = 3_600_000;
const RANGES = [
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
const KINDS = [
  ["", "API calls"],
  ["all", "All requests"],
];
const OUTCOMES = { ok: ["OK", "good"], mock: ["Mock", "mock"], dry_run: ["Dry run", "info"] };
const TOOL_PATH = /^\/apis(\/[^/]+){4}$/;

export async function activityPage(route) {
  const { kind = "", key, spec } = route.query;
  const [hours] = RANGES.find(([value]) => value === route.query.hours) ?? RANGES[1];
  const since = Date.now() - hours * HOUR_MS;
  const tool = spec ? `/apis/${spec}` : kind ? undefined : "/apis";
  const { items, isCut } = await listAll(
    "/system/audit/list",
    { tool, keyId: key, since: new Date(since) },
    MOST_RECORDS,
  );

  const head = pageHead({
    title: "Activity",
    details: "Who called what, and how it went.",
    actions: filters(route, hours),
  });
  if (!items.length) {
    return [
      head,
      empty("No calls in this period", "Calls from agents, the command line and this console appear here."),
    ];
  }
  const errors = items.filter(isError).length;
  return [
    head,
    isCut && notice("info", `This period has more. The figures and charts cover its newest ${number(items.length)}.`),
    card(
      null,
      figures([
        ["Calls", number(items.length)],
        ["Errors", [number(errors), h("small", {}, `${((100 * errors) / items.length).toFixed(1)}%`)]],
        ["Median latency", duration(percentile(items, 0.5))],
        ["95th percentile", duration(percentile(items, 0.95))],
      ]),
      callCharts(items, isCut ? Date.parse(items.at(-1).at) : since, Date.now()),
    ),
    table(["When", "Tool", "Key", "Outcome", "Latency"], items, cells, FIRST_SHOWN),
  ];
}

function filters(route, hours) {
  const { kind, key, spec } = route.query;
  const changed = (changes) => href("activity", { ...route.query, ...changes });
  const choice = (id, label, options, value) =>
    select(options, {
      id,
      "aria-label": label,
      value,
      onchange: ({ target }) => route.go(changed({ [id]: target.value })),
    });
  const chip = (name, text) =>
    h("a.button", { href: changed({ [name]: "" }), title: "Remove this filter" }, text, icon("close"));
  return [
    key && chip("key", `Key ${key}`),
    spec ? chip("spec", `Only ${spec}`) : choice("kind", "Show", KINDS, kind),
    choice("hours", "Period", RANGES, hours),
    button("Reload", route.reload),
  ];
}

function cells({ at, tool, subject, owner, entrance, outcome, upstreamStatus, durationMs }) {
  const [label, tone] = OUTCOMES[outcome] ?? [outcome, "bad"];
  return [
    when(at),
    [
      TOOL_PATH.test(tool) ? h("a.mono", { href: href(tool) }, tool) : h("span.mono", {}, tool),
      subject && h("p.hint", {}, subject),
    ],
    h("span", {}, owner, h("span.hint", {}, ` · ${entrance}`)),
    h("span.details", {}, badge(label, tone), upstreamStatus),
    duration(durationMs),
  ];
}
