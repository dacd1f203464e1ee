// The catalog's search, with the ranking that an agent gets.

import { href } from "../core/address.js";
import { catalog } from "../core/api.js";
import { h } from "../core/dom.js";
import { button, select } from "../parts/controls.js";
import { endpointRow } from "../parts/endpoints.js";
import { icon } from "../parts/icons.js";
import { empty, pageHead } from "../parts/widgets.js";

const PAGE = 25;
const SYNTAX = 'Say what you want to do, in plain words. Also: `+must` `-not` `"a phrase"` `method:post` `tag:pets`';
const EFFECTS = [
  ["", "Any effect"],
  ["read", "Reads"],
  ["write", "Writes"],
  ["destructive", "Destroys"],
];

export async function searchPage(route) {
  const { q = "", spec, effect } = route.query;
  if (!q.trim()) return [pageHead({ title: "Search" }), empty("Find an endpoint", SYNTAX)];

  const find = (cursor) => catalog("search", { query: q, spec, effect, cursor, limit: PAGE });
  const first = await find();
  const changed = (changes) => href("search", { ...route.query, ...changes });
  const filters = [
    spec && h("a.button", { href: changed({ spec: "" }), title: "Search all APIs" }, `Only ${spec}`, icon("close")),
    select(EFFECTS, {
      id: "effect",
      "aria-label": "Effect",
      value: effect,
      onchange: (event) => route.go(changed({ effect: event.target.value })),
    }),
  ];
  return [
    pageHead({ title: `Results for “${q}”`, details: "Best first, as an agent gets them.", actions: filters }),
    first.endpoints.length ? results(first, find) : empty("No endpoint matches", SYNTAX),
  ];
}

function results(page, find) {
  const rows = h("div.list", {});
  const more = button("Show more", async () => add(await find(page.cursor)), "more");
  function add(next) {
    page = next;
    rows.append(...page.endpoints.map(endpointRow));
    more.hidden = !page.cursor;
  }
  add(page);
  return h("div.stack.tight", {}, rows, more);
}
