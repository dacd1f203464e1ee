// Small pieces that show something.

import { advise } from "../core/advice.js";
import { h } from "../core/dom.js";
import { relativeTime } from "../core/format.js";

const METHOD_TONES = { GET: "info", POST: "good", PUT: "warn", PATCH: "warn", DELETE: "bad" };

/** A tone is `good`, `info`, `warn`, `bad`, `mock`, or nothing. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const mockBadge = () => badge("Mock", "mock");
export const methodBadge = (method) => h("span.badge.method", { class: METHOD_TONES[method] }, method);

export const notice = (tone, ...content) => h("div.notice", { class: tone, role: tone === "bad" && "alert" }, content);

/** The service's messages put names between backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** An error or a problem in the console's words, with a link to the page that mends it. */
export function adviceOn(fault, path, reword = (text) => text) {
  const { text, link } = advise(fault, path);
  return h("p.lines", {}, withCode(reword(text)), link && [" ", h("a", { href: link[1] }, link[0])]);
}

export const errorNotice = (error, reword) => notice("bad", adviceOn(error, undefined, reword));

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
