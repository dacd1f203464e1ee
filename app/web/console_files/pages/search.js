// The catalog's search, with the ranking that an agent gets.

import { href } from "../core/address.js";
import { catalog } from "../core/api.js";
import { h } from "../core/dom.js";
import { querySelect } from "../parts/controls.js";
import { endpointRow } from "../parts/endpoints.js";
import { icon } from "../parts/icons.js";
import { asList, paged } from "../parts/lists.js";
import { empty, pageHead } from "../parts/widgets.js";

const PAGE = 25;
const LAST_WORD = /(?<=^|\s)[a-z]{2,30}$/i;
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

  async function find(query, limit, cursor) {
    const page = await catalog("search", { query, spec, effect, cursor, limit });
    return { items: page.endpoints, cursor: page.cursor };
  }
  const query = await completed(q, find);
  const results = await paged(asList(endpointRow), (cursor) => find(query, PAGE, cursor));
  const allApis = href("search", { ...route.query, spec: "" });
  return [
    pageHead({
      title: `Results for “${query}”`,
      details: `Best first, as an agent gets them.${query === q ? "" : " The last word was completed."}`,
      actions: [
        spec && h("a.button", { href: allApis, title: "Search all APIs" }, `Only ${spec}`, icon("close")),
        querySelect(route, "effect", "Effect", EFFECTS),
      ],
    }),
    results ?? empty("No endpoint matches", SYNTAX),
  ];
}

/** Search matches whole words. If the last one is found nowhere, it becomes the commonest that begins so. */
async function completed(query, find) {
  const [begun] = query.toLowerCase().match(LAST_WORD) ?? [];
  if (!begun || (await find(`+${begun}`, 1)).items.length) return query;
  const { items } = await find(`${begun}*`, PAGE);
  const text = items.map(({ summary, path }) => `${summary} ${path}`.toLowerCase()).join(" ");
  const words = text.split(/[^a-z]+/).filter((word) => word.startsWith(begun));
  if (!items.length || words.includes(begun)) return query;
  const [commonest] = [...Map.groupBy(words, (word) => word).values()].sort((a, b) => b.length - a.length);
  return query.replace(LAST_WORD, commonest?.[0] ?? `${begun}*`);
}
