// Lists and tables. A long one opens with its first rows, and Back returns to as many as were shown.

import { fill, h } from "../core/dom.js";
import { number } from "../core/format.js";
import { fromHistory, noteInHistory } from "../core/memory.js";
import { button, input } from "./controls.js";

const STEP = 100;

/** A layout is `{ element, body, row }`: `row(item)` makes what goes into `body`. */
export function asList(row) {
  const body = h("div.list", {});
  return { element: body, body, row };
}

/** `cells(item)` gives a row's cells, in the order of the headings. */
export function asTable(headings, cells) {
  const body = h("tbody", {});
  const head = headings.map((heading) => h("th", {}, heading));
  const cell = (content, at) => h("td", { "data-label": headings[at] }, content);
  return {
    element: h("div.list", {}, h("table.records", {}, h("thead", {}, h("tr", {}, head)), body)),
    body,
    row: (item) => h("tr", {}, cells(item).map(cell)),
  };
}

/** Options are `{ step, name }`. Two long lists on one page need a name each. */
export const list = (items, row, options) => gradually(asList(row), items, options);
export const table = (headings, items, cells, options) => gradually(asTable(headings, cells), items, options);

function gradually(layout, items, { step = STEP, name = "rows" } = {}) {
  const shown = () => layout.body.childElementCount;
  const more = button("", showMore, "more");
  function extendTo(length) {
    const first = append(layout, items.slice(shown(), length));
    more.textContent = `Show more (${number(items.length - shown())} left)`;
    more.hidden = shown() === items.length;
    return first;
  }
  function showMore() {
    extendTo(shown() + step).focus();
    noteInHistory(name, shown());
  }
  extendTo(fromHistory(name) ?? step);
  return h("div.stack.tight", {}, layout.element, more);
}

/** A list that the service gives in pages. `load(cursor)` gives `{ items, cursor }`. Null if it is empty. */
export async function paged(layout, load) {
  let cursor;
  let pages = 0;
  const more = button("Show more", showMore, "more");
  async function addPage() {
    const page = await load(cursor);
    pages += 1;
    cursor = page.cursor;
    more.hidden = !cursor;
    return append(layout, page.items);
  }
  async function showMore() {
    noteInHistory("pages", pages + 1);
    (await addPage())?.focus();
  }
  const wanted = fromHistory("pages") ?? 1;
  do await addPage();
  while (cursor && pages < wanted);
  return layout.body.childElementCount ? h("div.stack.tight", {}, layout.element, more) : null;
}

/** Gives the first of the new rows. */
function append({ body, row }, items) {
  const rows = items.map((item) => row(item));
  body.append(...rows);
  return rows[0];
}

/** A box that narrows a list, and keeps its text in the address. `render` gets a test for items, and the text. */
export function filtered(route, label, render) {
  const results = h("div", {});
  function show() {
    const words = box.value.toLowerCase().split(/\s+/);
    const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
    fill(results, render(matches, box.value));
  }
  function oninput() {
    route.remember({ filter: box.value });
    show();
  }
  const box = input({
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "f",
    value: route.query.filter,
    oninput,
  });
  show();
  return h("div.stack.tight", {}, h("div.filter", {}, box, h("kbd", { "aria-hidden": "true" }, "f")), results);
}
