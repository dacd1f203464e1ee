// An endpoint as a row in a list.

import { placeHref } from "../core/address.js";
import { h } from "../core/dom.js";
import { methodBadge } from "./widgets.js";

/** The spec, and the collection if it has another name. */
const placeOf = (toolPath) => [...new Set(toolPath.split("/").slice(2, 4))].join(" / ");

export const endpointRow = ({ method, path, summary, toolPath, specDomain, tagName }) =>
  h(
    "a.row",
    { href: placeHref(toolPath) },
    methodBadge(path === toolPath ? "TOOL" : method),
    h("div", {}, h("p.name", {}, summary || path), summary && h("p.hint.mono", {}, path)),
    specDomain && path !== toolPath && h("span.aside", {}, `${placeOf(toolPath)} / ${tagName}`),
  );
