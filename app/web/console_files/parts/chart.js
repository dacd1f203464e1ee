// Volume, errors and latency over time. Lengths across are percentages, so text keeps its size at any width.

import { h, svg } from "../core/dom.js";
import { count, duration, number } from "../core/format.js";

export const PERIODS = 36;
const TOP = 18;
const BASE = 140;
const HEIGHT = 162;
const TWO_DAYS_MS = 172_800_000;

/** From `system/audit/summary`, asked for `PERIODS` periods. `noun` is what it counts. */
export function callCharts({ periods, until, calls }, noun) {
  const start = Date.parse(periods[0].start);
  const span = Date.parse(until) - start;
  const style = span > TWO_DAYS_MS ? { month: "short", day: "numeric" } : { hour: "numeric", minute: "2-digit" };
  const timeAt = (share) => new Date(start + share * span).toLocaleString([], style);
  const about = `of ${count(calls, noun.toLowerCase())} from ${timeAt(0)} to ${timeAt(1)}`;

  const volume = [
    { name: `${noun}s`, style: "calls", of: (period) => period.calls },
    { name: "Errors", style: "errors", of: (period) => period.errors },
  ];
  const latency = [
    { name: "95th percentile", style: "slow", of: (period) => period.p95Ms },
    { name: "Median", style: "median", of: (period) => period.medianMs },
  ];
  return h(
    "div.charts",
    {},
    chart("Volume", about, volume, number, periods, timeAt),
    chart("Latency", about, latency, duration, periods, timeAt),
  );
}

/** Each series is drawn over the one before it, which is never smaller. */
function chart(title, about, series, format, periods, timeAt) {
  const ceiling = roundUp(Math.max(...periods.map(series[0].of)));
  const y = (value) => BASE - (value / ceiling) * (BASE - TOP);
  const x = (position) => `${(100 * position) / PERIODS}%`;

  function column(period, at) {
    if (!period.calls) return null;
    const values = series.map(({ name, of }) => `${name}: ${format(of(period))}`);
    const bars = series.map(({ style, of }) => {
      const height = of(period) && Math.max(BASE - y(of(period)), 2);
      return svg("rect", { class: style, x: x(at + 0.12), width: x(0.76), y: BASE - height, height, rx: 1.5 });
    });
    return svg("g", {}, svg("title", {}, [timeAt(at / PERIODS), ...values].join("\n")), bars);
  }

  const levels = [0, ceiling / 2, ceiling];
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
      { width: "100%", height: HEIGHT, role: "img", "aria-label": `${title} ${about}` },
      levels.map((level) => svg("line", { x1: 0, x2: "100%", y1: y(level), y2: y(level) })),
      periods.map(column),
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
