// Adds a document. If its spec exists, nothing is stored until the user has seen what would change.

import { href } from "../core/address.js";
import { adminPath, configure, get, optional, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { draft, dropDraft } from "../core/memory.js";
import { can, listIfAllowed } from "../core/session.js";
import { button } from "../parts/controls.js";
import { reportView, reviewed } from "../parts/report.js";
import { card, errorNotice, notice, pageHead, withCode } from "../parts/widgets.js";
import { uploadForm } from "./form.js";

export async function uploadPage(route) {
  const { domain, name } = route.query;
  const secrets = (await listIfAllowed("secret")).map((secret) => secret.name);
  const draftName = `upload ${domain} ${name}`;
  const { stage, offer } = draft(draftName, () => uploadSteps(route.query, () => dropDraft(draftName)));
  offer(secrets);
  const title = name ? `Upload a new version of ${name}` : "Add an API";
  return h("div.narrow.stack", {}, pageHead({ crumbs: [["APIs", href("")]], title }), stage);
}

/** `stage` leads from the form, through a review if one is needed, to the report. */
function uploadSteps(given, onStored) {
  const stage = h("div", {});
  const { element, offer } = uploadForm(given, begin);
  const start = card(null, element);

  function show(content) {
    fill(stage, content).querySelector("h2")?.focus();
  }

  /** `refusal` is why an earlier review no longer holds. */
  async function begin(fields, refusal) {
    const spec = await optional(get(adminPath(fields.domain)));
    await (spec || refusal ? preview(fields, spec?.collections ?? [], refusal) : store(fields, { expectRevision: 0 }));
  }

  async function preview(fields, collections, refusal) {
    const report = await upload({ ...fields, preview: "1" });
    const replaced = collections.find(({ id }) => id === report.collectionId);
    const instead = ({ name }) => button(`Replace ${name} instead`, () => preview({ ...fields, name }, collections));
    const summary = report.replaces
      ? `This would replace revision ${report.replaces} of \`${report.path}\`.`
      : `This would add a collection to \`${fields.domain}\`, beside what it already has.`;
    const notices = [
      refusal && errorNotice(refusal),
      notice("info", withCode(`Nothing is stored yet. ${summary}`)),
      sourceNotice(replaced, fields),
    ];
    show(
      outcome("Review the changes", notices, report, [
        button(report.replaces ? "Replace" : "Add collection", () => store(fields, reviewed(report)), "primary"),
        !report.replaces && collections.length === 1 && instead(collections[0]),
        button("Back", () => show(start)),
      ]),
    );
  }

  async function store(fields, expected) {
    let report;
    try {
      report = await upload({ ...fields, ...expected });
    } catch (error) {
      if (error.reason === "not_as_expected") return begin(fields, error);
      throw error;
    }
    onStored();
    const summary = `Stored as revision ${report.revision} of \`${report.path}\`.`;
    show(outcome(`${report.title} is ready`, notice("good", withCode(summary)), report, nextSteps(report)));
  }

  show(start);
  return { stage, offer };
}

function sourceNotice(replaced, { url }) {
  if (!replaced?.url || replaced.url === url) return;
  const fate = url ? `It will be refreshed from ${url} instead.` : "After this file, it can no longer be refreshed.";
  return notice("warn", `This collection came from ${replaced.url}. ${fate}`);
}

const outcome = (title, summary, report, actions) =>
  card(null, h("h2", { tabindex: -1 }, title), summary, h("div.actions", {}, actions), reportView(report));

function nextSteps({ path, revision }) {
  async function mock() {
    await configure(adminPath(path.replace("apis/", "")), { mock: true });
    location.assign(href(path));
  }
  return [
    h("a.button.primary", { href: href(path) }, "Browse endpoints"),
    revision === 1 && [
      button("Try it in mock mode", mock),
      can("secret/set") && h("a.button", { href: href(path, { tab: "credentials" }) }, "Set credentials"),
    ],
  ];
}

function upload(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    for (const each of [value].flat()) if (each || each === 0) body.append(name, each);
  }
  return request("POST", adminPath(), { body });
}
