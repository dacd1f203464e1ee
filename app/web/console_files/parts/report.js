// A document's problems, and how two of its revisions differ.

import { h } from "../core/dom.js";
import { count, number, sum } from "../core/format.js";
import { list } from "./lists.js";
import { adviceOn, badge, figures, methodBadge, notice, withCode } from "./widgets.js";

const SEVERITY_TONES = { error: "bad", warning: "warn", info: "info" };
const FIRST_SHOWN = 20;

/** A long list ends with an entry that stands for the rest. */
export const problemCount = (problems) =>
  sum(problems.map(({ reason, details }) => (reason === "problems_omitted" ? details.omitted : 1)));

/** The fields with which the service stores what a preview showed, and nothing else. */
export const reviewed = ({ replaces, digest }) => ({ expectRevision: replaces, expectDigest: digest });

/** `action(problem)` can give a button that mends one. */
export const problemList = (problems, action) =>
  list(
    problems,
    (problem) =>
      h(
        "div.row.finding",
        {},
        badge(problem.severity, SEVERITY_TONES[problem.severity]),
        h("div", {}, adviceOn(problem), h("p.hint.mono", {}, problem.pointer)),
        action?.(problem),
      ),
    { step: FIRST_SHOWN, name: "problems" },
  );

export function differenceList(differences) {
  if (!differences.length) return h("p.hint", {}, "No endpoint differs.");
  const breaking = differences.filter((difference) => difference.breaking).length;
  return [
    breaking > 0 && notice("warn", `${count(breaking, "change")} can break calls that worked before.`),
    list(differences, differenceRow, { step: FIRST_SHOWN, name: "differences" }),
  ];
}

function differenceRow({ endpoint, breaking, message }) {
  const [method, ...path] = endpoint.split(" ");
  return h(
    "div.row.finding",
    {},
    methodBadge(method),
    h("div", {}, h("p.mono", {}, path.join(" ")), h("p.hint", {}, withCode(message))),
    breaking && badge("Breaking", "bad"),
  );
}

/** The reply to an upload, a refresh or a preview of either. */
export function reportView({ countMethods, countTags, changes, problems, differences, revision }) {
  const isFirst = revision === 1 && changes.added.length === countMethods;
  const changed = [
    ["Added", changes.added],
    ["Changed", changes.changed],
    ["Removed", changes.removed],
  ];
  return [
    figures([
      ["Endpoints", number(countMethods)],
      ["Tags", number(countTags)],
      ...(isFirst ? [] : changed.map(([name, endpoints]) => [name, number(endpoints.length)])),
      ["Problems", number(problemCount(problems))],
    ]),
    differences && !isFirst && [h("h3", {}, "Differences"), differenceList(differences)],
    problems.length > 0 && [h("h3", {}, "Problems"), problemList(problems)],
  ];
}
