// Small pieces that show something.

import { advise } from "../core/advice.js";
import { h } from "../core/dom.js";
import { number, relativeTime } from "../core/format.js";

const LIST_STEP = 100;
const METHOD_TONES = { GET: "info", POST: "good", PUT: "warn", PATCH: "warn", DELETE: "bad" };

/** A tone is `good`, `info`, `warn`, `bad`, `mock`, or nothing. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const mockBadge = () => badge("Mock", "mock");
export const methodBadge = (method) => h("span.badge.method", { class: METHOD_TONES[method] }, method);

export const notice = (tone, ...content) => h("div.notice", { class: tone, role: tone === "bad" && "alert" }, content);

/** The service's messages put names between backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** An error or a problem in the console's words, with a link to the page that mends it. */
export function adviceOn(fault, path) {
  const { text, link } = advise(fault, path);
  return h("p.lines", {}, withCode(text), link && [" ", h("a", { href: link[1] }, link[0])]);
}

export const errorNotice = (error) => notice("bad", adviceOn(error));

export const empty = (title, text, ...actions) =>
  h("div.empty", {}, h("h2", {}, title), h("p", {}, withCode(text)), h("div.actions", {}, actions));

export const loading = () => h("p.loading", {}, "Loading…");

export const when = (moment) =>
  h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, relativeTime(moment));

/** Crumbs are `[label, address]`. */
export function pageHead({ crumbs = [], title, details, actions }) {
  const trail = crumbs.map(([label, href]) => h("a", { href }, label));
  return h(
    "header.page-head",
    {},
    h(
      "div",
      {},
      trail.length > 0 && h("nav.crumbs", { "aria-label": "Breadcrumbs" }, trail),
      h("h1", {}, title),
      details && h("div.details", {}, details),
    ),
    h("div.actions", {}, actions),
  );
}

export const card = (title, ...content) => h("section.card", {}, title && h("h2", {}, title), content);

/** Pairs of a name and a value. One without a value is left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    {},
    pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

export const figures = (pairs) =>
  h(
    "dl.figures",
    {},
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

export const list = (items, render, step) => gradually(h("div.list", {}), (body) => body, items, render, step);

/** `cells(item)` gives a row's cells, in the order of the headings. */
export function table(headings, items, cells, step) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((heading) => h("th", {}, heading)),
    ),
  );
  const row = (item) =>
    h(
      "tr",
      {},
      cells(item).map((cell, at) => h("td", { "data-label": headings[at] }, cell)),
    );
  return gradually(h("tbody", {}), (body) => h("div.list", {}, h("table.records", {}, head, body)), items, row, step);
}

/** Renders only the first items, so that a list of thousands opens at once. */
function gradually(body, wrap, items, render, step = LIST_STEP) {
  const more = h("button.button.more", { type: "button", onclick: extend });
  function extend() {
    const shown = body.childElementCount;
    body.append(...items.slice(shown, shown + step).map((item) => render(item)));
    const left = items.length - body.childElementCount;
    more.textContent = `Show more (${number(left)} left)`;
    more.hidden = left === 0;
  }
  extend();
  return h("div.stack.tight", {}, wrap(body), more);
}
