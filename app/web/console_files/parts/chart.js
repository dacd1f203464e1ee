// Volume, errors and latency over time. Lengths across are percentages, so text keeps its size at any width.

import { h, svg } from "../core/dom.js";
import { count, duration, number } from "../core/format.js";

const BUCKETS = 36;
const TOP = 18;
const BASE = 140;
const HEIGHT = 162;
const TWO_DAYS_MS = 172_800_000;

export const isError = ({ outcome }) => !["ok", "mock", "dry_run"].includes(outcome);

export function percentile(records, share) {
  const sorted = records.map((record) => record.durationMs).sort((a, b) => a - b);
  return sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
}

export function callCharts(records, start, end) {
  const span = Math.max(end - start, 1);
  const buckets = Array.from({ length: BUCKETS }, () => []);
  for (const record of records) {
    const at = Math.floor(((Date.parse(record.at) - start) / span) * BUCKETS);
    buckets[Math.min(Math.max(at, 0), BUCKETS - 1)].push(record);
  }
  const style = span > TWO_DAYS_MS ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit" };
  const timeAt = (share) => new Date(start + share * span).toLocaleString([], style);

  const volume = [
    { name: "Calls", style: "calls", of: (bucket) => bucket.length },
    { name: "Errors", style: "errors", of: (bucket) => bucket.filter(isError).length },
  ];
  const latency = [
    { name: "95th percentile", style: "slow", of: (bucket) => percentile(bucket, 0.95) },
    { name: "Median", style: "median", of: (bucket) => percentile(bucket, 0.5) },
  ];
  return h(
    "div.charts",
    {},
    chart("Volume", volume, number, buckets, timeAt),
    chart("Latency", latency, duration, buckets, timeAt),
  );
}

/** Each series is drawn over the one before it, which is never smaller. */
function chart(title, series, format, buckets, timeAt) {
  const ceiling = roundUp(Math.max(...buckets.map(series[0].of)));
  const y = (value) => BASE - (value / ceiling) * (BASE - TOP);
  const x = (position) => `${(100 * position) / BUCKETS}%`;

  function column(bucket, at) {
    if (!bucket.length) return null;
    const values = series.map(({ name, of }) => `${name}: ${format(of(bucket))}`);
    const bars = series.map(({ style, of }) => {
      const height = of(bucket) && Math.max(BASE - y(of(bucket)), 2);
      return svg("rect", { class: style, x: x(at + 0.12), width: x(0.76), y: BASE - height, height, rx: 1.5 });
    });
    return svg("g", {}, svg("title", {}, [timeAt(at / BUCKETS), ...values].join("\n")), bars);
  }

  const levels = [0, ceiling / 2, ceiling];
  const label = `${title} of ${count(buckets.flat().length, "call")} from ${timeAt(0)} to ${timeAt(1)}`;
  return h(
    "figure.chart",
    {},
    h(
      "figcaption",
      {},
      h("h3", {}, title),
      series.map(({ name, style }) => h("span.legend", { class: style }, name)),
    ),
    svg(
      "svg",
      { width: "100%", height: HEIGHT, role: "img", "aria-label": label },
      levels.map((level) => svg("line", { x1: 0, x2: "100%", y1: y(level), y2: y(level) })),
      buckets.map(column),
      levels.slice(1).map((level) => svg("text", { x: 0, y: y(level) - 5 }, format(level))),
      ["start", "middle", "end"].map((anchor, at) =>
        svg("text", { x: `${at * 50}%`, y: HEIGHT - 4, "text-anchor": anchor }, at === 2 ? "now" : timeAt(at / 2)),
      ),
    ),
  );
}

/** To a round number whose half is whole. */
function roundUp(value) {
  const scale = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [2, 4, 6, 8, 10].find((step) => step * scale >= value) * scale;
}
