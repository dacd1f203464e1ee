// The tools that an admin has hidden, renamed or corrected. A hidden one has no page, so it is restored here.

import { h } from "../core/dom.js";
import { button, toast } from "../parts/controls.js";
import { list } from "../parts/lists.js";
import { card, withCode } from "../parts/widgets.js";
import { levelOf } from "./level.js";

export function changedTools({ spec, route, rights }, level) {
  const levels = [levelOf(spec), ...level.collections.map((collection) => levelOf(spec, collection))];
  const changes = levels.flatMap((each) => changesIn(each.own).map((change) => ({ ...change, level: each })));

  function row({ name, what, undo, seen, level }) {
    async function restore() {
      await level.change(undo, seen).finally(route.reload);
      toast(`Restored \`${name}\``);
    }
    return h(
      "div.row.wraps",
      { role: "group", "aria-label": `${name}: ${what}` },
      h("div", {}, h("p.mono", {}, name), h("p.hint", {}, withCode(`${what}, in \`${level.name}\``))),
      rights.write && button("Undo", restore, "small"),
    );
  }
  return changes.length > 0 && card("Changed tools", list(changes, row, { name: "changes" }));
}

function changesIn({ virtualize = {}, overrides = {} }) {
  const { hide = [], rename = {}, describe = {} } = virtualize;
  const entry = (setting, name, value, what) => ({
    name,
    what,
    undo: { virtualize: { [setting]: { [name]: null } } },
    seen: { virtualize: { [setting]: { [name]: value } } },
  });
  return [
    ...hide.map((name) => ({
      name,
      what: "Hidden",
      undo: { virtualize: { hide: hide.filter((other) => other !== name) } },
      seen: { virtualize: { hide } },
    })),
    ...Object.entries(rename).map(([name, to]) => entry("rename", name, to, `Renamed to \`${to}\``)),
    ...Object.entries(describe).map(([name, text]) => entry("describe", name, text, "Described anew")),
    ...Object.entries(overrides).map(([name, override]) => ({
      name,
      what: `Overridden with \`${JSON.stringify(override)}\``,
      undo: { overrides: { [name]: null } },
      seen: { overrides: { [name]: override } },
    })),
  ];
}
