// An endpoint as a row in a list.

import { href } from "../core/address.js";
import { h } from "../core/dom.js";
import { methodBadge } from "./widgets.js";

export const endpointRow = ({ method, path, summary, toolPath, specDomain, tagName }) =>
  h(
    "a.row",
    { href: href(toolPath) },
    methodBadge(method),
    h("div", {}, h("p.name", {}, summary || path), summary && h("p.hint.mono", {}, path)),
    specDomain && h("span.aside", {}, `${specDomain} / ${tagName}`),
  );
