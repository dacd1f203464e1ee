// Line icons on a 16-unit grid.

import { svg } from "../core/dom.js";

const PATHS = {
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  download: "M8 2.5v8M5 7.5l3 3 3-3M2.5 11v2.5h11V11",
  inbox: "M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 2h3l1-2H14",
  person: "M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2zM2.8 13.5c.6-2.4 2.6-3.5 5.2-3.5s4.6 1.1 5.2 3.5",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  upload: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 11v2.5h11V11",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
