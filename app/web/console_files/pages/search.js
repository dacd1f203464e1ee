// The catalog's search, with the ranking that an agent gets.

import { href } from "../core/address.js";
import { catalog } from "../core/api.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { querySelect } from "../parts/controls.js";
import { endpointRow } from "../parts/endpoints.js";
import { icon } from "../parts/icons.js";
import { asList, paged } from "../parts/lists.js";
import { empty, notice, pageHead, withCode } from "../parts/widgets.js";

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
  const meaning = meaningNotice((await catalog("info")).search);
  if (!q.trim()) return [pageHead({ title: "Search" }), meaning, empty("Find an endpoint", SYNTAX)];

  async function find(query, limit, cursor) {
    const page = await catalog("search", { query, spec, effect, cursor, limit });
    return { items: page.endpoints, cursor: page.cursor, isWeak: page.weak };
  }
  const query = await completed(q, find);
  let last;
  const results = await paged(asList(endpointRow), async (cursor) => (last = await find(query, PAGE, cursor)));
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
    meaning,
    results && last.isWeak && notice("info", "Nothing fits well. These are the nearest."),
    results ?? empty("No endpoint matches", SYNTAX),
  ];
}

function meaningNotice({ meaning, reason, message, encoded, total }) {
  if (meaning === "indexing") {
    const progress = total ? `${number(encoded)} of ${number(total)} endpoints are read.` : (message ?? "");
    return notice("info", `Search by meaning is getting ready, and words answer meanwhile. ${progress}`);
  }
  return (
    reason === "model_unavailable" && notice("warn", h("p", {}, "Search matches words alone. ", withCode(message)))
  );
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
