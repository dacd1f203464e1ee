// A collection's document: its description, source, problems and downloads.

import { advise } from "../core/advice.js";
import { adminPath, demand, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { download } from "../parts/code.js";
import { button, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { markdown } from "../parts/markdown.js";
import { problemList, reportView, reviewed } from "../parts/report.js";
import { card, facts, notice, when, withCode } from "../parts/widgets.js";
import { levelOf } from "./level.js";
import { overlaysCard } from "./overlays.js";

const FORMS = { original: "As uploaded", bundled: "Bundled", resolved: "Resolved" };

export function documentTab({ spec, collection, route, rights }) {
  const path = adminPath(spec.domain, collection.slug);
  const { dialect, version, description, servers } = collection.document;
  const downloads = Object.entries(FORMS).map(([form, label]) =>
    button([icon("download"), label], () => downloadDocument(path, { form }), "small"),
  );
  const mend = (problem) =>
    rights.write &&
    problem.reason === "effect_suggested" &&
    button("Apply", () => applyEffects(levelOf(spec, collection), problem.details, route), "small");
  return h(
    "div.with-aside",
    {},
    h(
      "div.stack",
      {},
      card(
        "Problems",
        collection.problems.length ? problemList(collection.problems, mend) : h("p.hint", {}, "None were found."),
      ),
      description && card("Description", markdown(description)),
    ),
    h(
      "div.stack",
      {},
      card(
        "About",
        facts([
          ["Name", collection.name],
          ["Format", dialect],
          ["Version", version],
          ["Updated", when(collection.updatedAt)],
          ["Servers", servers.length > 0 && servers.map((server) => h("p.mono", {}, server))],
        ]),
        h("div.actions", { role: "group", "aria-label": "Downloads" }, downloads),
      ),
      collection.url && sourceCard(collection, path, route, rights),
      overlaysCard(levelOf(spec, collection), route, rights),
    ),
  );
}

export async function downloadDocument(path, query) {
  const response = await demand("GET", `${path}/document`, { query });
  const name = response.headers.get("content-disposition").split("UTF-8''")[1];
  download(await response.blob(), decodeURIComponent(name));
}

async function applyEffects(level, { effect, overrides }, route) {
  const routes = Object.keys(overrides);
  const warning =
    effect === "read" && "Read-only keys can then call them, so check that none of them changes anything.";
  const listed = h(
    "ul",
    {},
    routes.map((each) => h("li.mono", {}, each)),
  );
  if (!(await confirmed(`Mark these as ${effect}?`, "Apply", warning, listed))) return;
  const seen = Object.fromEntries(routes.map((each) => [each, { effect: null }]));
  await level.change({ overrides }, { overrides: seen }).finally(route.reload);
}

function sourceCard({ url, checkedAt, refreshError }, path, route, rights) {
  const failure = (cause) => notice("bad", withCode(`The last refresh failed. ${cause}`));
  const outlet = h("div", {}, refreshError && failure(refreshError));
  const fetchAgain = (query) => request("POST", `${path}/refresh`, { query });

  /** What differs is reviewed before it is stored. */
  async function refresh() {
    let report;
    try {
      report = await fetchAgain({ preview: 1 });
    } catch (error) {
      return fill(outlet, failure(advise(error).text));
    }
    if (report.revision === report.replaces) return store(report, "Already up to date");
    const onAgreed = () => store(report, `Refreshed to revision ${report.revision}`).finally(() => dialog.close());
    const actions = [
      button("Cancel", () => dialog.close()),
      button(`Store as revision ${report.revision}`, onAgreed, "primary"),
    ];
    const dialog = openDialog("The document has changed", reportView(report), h("div.actions.end", {}, actions));
    dialog.classList.add("wide");
  }
  async function store(report, done) {
    await fetchAgain(reviewed(report)).finally(route.reload);
    toast(done);
  }
  return card(
    "Source",
    facts([
      ["URL", h("span.mono", {}, url)],
      ["Checked", checkedAt && when(checkedAt)],
    ]),
    outlet,
    rights.write && h("div.actions", {}, button("Refresh now", refresh, "small")),
  );
}
