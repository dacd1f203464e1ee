// A collection's revisions, their differences, and rollback.

import { adminPath, get, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { button, field, later, select, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { differenceList } from "../parts/report.js";
import { table } from "../parts/lists.js";
import { badge, card, notice, when } from "../parts/widgets.js";
import { downloadDocument } from "./document.js";
import { inForce } from "./level.js";

const FIRST_SHOWN = 10;

export async function revisionsTab({ spec, collection, route, rights }) {
  const path = adminPath(spec.domain, collection.slug);
  const { revisions } = await get(`${path}/revisions`);

  async function rollBack(revision) {
    const { differences } = await get(`${path}/diff`, { from: collection.revision, to: revision });
    const effect = "Its document is stored again as a new revision, and agents get its tools at once.";
    const interval = collection.url && inForce(spec, collection, "refresh");
    const undoing =
      interval &&
      notice("warn", `A refresh every ${count(interval, "second")} will undo this. First clear it under Settings.`);
    const title = `Roll back to revision ${revision}?`;
    if (!(await confirmed(title, "Roll back", effect, undoing, differenceList(differences)))) return;
    route.remember({ from: "", to: "" });
    await post(`${path}/rollback`, { revision, expectRevision: collection.revision }).finally(route.reload);
    toast(`Rolled back to revision ${revision}`);
  }

  const cells = (revision) => [
    h(
      "span.details",
      {},
      h("span.name", {}, revision.number),
      revision.number === collection.revision && badge("Current", "good"),
    ),
    [when(revision.createdAt), h("p.hint", {}, `${revision.reason} by ${revision.author}`)],
    revision.version,
    h("span.details", {}, number(revision.countMethods), changeBadges(revision)),
    h(
      "div.actions.end",
      {},
      rights.write &&
        revision.number !== collection.revision &&
        button("Roll back", () => rollBack(revision.number), "small"),
      button("Download", () => downloadDocument(path, { revision: revision.number }), "small"),
    ),
  ];
  return [
    table(["Revision", "Stored", "Version", "Endpoints", ""], revisions, cells, { step: FIRST_SHOWN }),
    revisions.length > 1
      ? comparison(path, revisions, route)
      : h("p.hint", {}, "Upload a new version, and its differences appear here."),
  ];
}

const changeBadges = ({ added, changed, removed }) => [
  added > 0 && badge(`${number(added)} added`, "good"),
  changed > 0 && badge(`${number(changed)} changed`, "info"),
  removed > 0 && badge(`${number(removed)} removed`, "bad"),
];

function comparison(path, revisions, route) {
  const numbers = revisions.map((revision) => String(revision.number));
  const options = numbers.map((each) => [each, `Revision ${each}`]);
  const choice = (given, usual) => select(options, { value: numbers.includes(given) ? given : usual, onchange });
  const from = choice(route.query.from, numbers[1]);
  const to = choice(route.query.to, numbers[0]);
  const outlet = h("div", {});

  const chosen = () => ({ from: from.value, to: to.value });
  const load = async () => h("div.stack.tight", {}, differenceList((await get(`${path}/diff`, chosen())).differences));
  function onchange() {
    route.remember(chosen());
    fill(outlet, later(load));
  }
  return card("Differences", h("div.actions", {}, field("From", from), field("To", to)), fill(outlet, later(load)));
}
