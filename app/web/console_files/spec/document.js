// A collection's document: its description, source, problems and downloads.

import { adminPath, demand, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { download } from "../parts/code.js";
import { button, toast } from "../parts/controls.js";
import { openDialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { markdown } from "../parts/markdown.js";
import { problemList, reportView } from "../parts/report.js";
import { card, facts, notice, when, withCode } from "../parts/widgets.js";

const FORMS = { original: "As uploaded", bundled: "Bundled", resolved: "Resolved" };

export function documentTab({ spec, collection, route }) {
  const path = adminPath(spec.domain, collection.slug);
  const { dialect, version, description, servers } = collection.document;
  const downloads = Object.entries(FORMS).map(([form, label]) =>
    button([icon("download"), label], () => downloadDocument(path, { form }), "small"),
  );
  return h(
    "div.with-aside",
    {},
    h(
      "div.stack",
      {},
      card(
        "Problems",
        collection.problems.length ? problemList(collection.problems) : h("p.hint", {}, "None were found."),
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
      collection.url && sourceCard(collection, path, route),
    ),
  );
}

export async function downloadDocument(path, query) {
  const response = await demand("GET", `${path}/document`, { query });
  const name = response.headers.get("content-disposition").split("UTF-8''")[1];
  download(await response.blob(), decodeURIComponent(name));
}

function sourceCard({ url, checkedAt, refreshError, revision }, path, route) {
  async function refresh() {
    try {
      const report = await request("POST", `${path}/refresh`);
      toast(report.revision === revision ? "Already up to date" : `Refreshed to revision ${report.revision}`);
    } finally {
      await route.reload();
    }
  }
  async function preview() {
    const report = await request("POST", `${path}/refresh`, { query: { preview: 1 } });
    openDialog("What a refresh would change", reportView(report)).classList.add("wide");
  }
  return card(
    "Source",
    facts([
      ["URL", h("span.mono", {}, url)],
      ["Checked", checkedAt && when(checkedAt)],
    ]),
    refreshError && notice("bad", withCode(`The last refresh failed. ${refreshError}`)),
    h("div.actions", {}, button("Refresh now", refresh, "small"), button("Preview changes", preview, "small")),
  );
}
