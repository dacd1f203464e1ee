// An endpoint as a row in a list.

import { href } from "../core/address.js";
import { h } from "../core/dom.js";
import { methodBadge } from "./widgets.js";

/** The spec, and the collection if it has another name. */
const placeOf = (toolPath) => [...new Set(toolPath.split("/").slice(2, 4))].join(" / ");

export const endpointRow = ({ method, path, summary, toolPath, specDomain, tagName }) =>
  h(
    "a.row",
    { href: href(toolPath) },
    methodBadge(method),
    h("div", {}, h("p.name", {}, summary || path), summary && h("p.hint.mono", {}, path)),
    specDomain && h("span.aside", {}, `${placeOf(toolPath)} / ${tagName}`),
  );
