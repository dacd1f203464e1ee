// Adds a document. If its spec exists, nothing is stored until the user has seen what would change.

import { href } from "../core/address.js";
import { adminPath, configure, get, optional, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { size } from "../core/format.js";
import { button, field, input, submit } from "../parts/controls.js";
import { form } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { reportView } from "../parts/report.js";
import { card, notice, pageHead, withCode } from "../parts/widgets.js";

export function uploadPage(route) {
  const stage = h("div", {});
  const start = card(null, uploadForm(route.query, begin));

  function show(content) {
    fill(stage, content).querySelector("h2")?.focus();
  }

  async function begin(fields) {
    const spec = await optional(get(adminPath(fields.domain)));
    await (spec ? preview(fields, spec) : store(fields));
  }

  async function preview(fields, spec) {
    const report = await upload({ ...fields, preview: "1" });
    const isNew = !spec.collections.some(({ id }) => id === report.collectionId);
    const instead = ({ name }) => button(`Replace ${name} instead`, () => preview({ ...fields, name }, spec));
    const summary = isNew
      ? `This would add a collection to \`${spec.domain}\`, beside what it already has.`
      : `This would replace \`${report.path}\`.`;
    show(
      outcome("Review the changes", notice("info", withCode(`Nothing is stored yet. ${summary}`)), report, [
        button(isNew ? "Add collection" : "Replace", () => store(fields), "primary"),
        isNew && spec.collections.length === 1 && instead(spec.collections[0]),
        button("Back", () => show(start)),
      ]),
    );
  }

  async function store(fields) {
    const report = await upload(fields);
    const summary = `Stored as revision ${report.revision} of \`${report.path}\`.`;
    show(outcome(`${report.title} is ready`, notice("good", withCode(summary)), report, nextSteps(report, route)));
  }

  show(start);
  const title = route.query.name ? `Upload a new version of ${route.query.name}` : "Add an API";
  return h("div.narrow.stack", {}, pageHead({ crumbs: [["APIs", href("")]], title }), stage);
}

const outcome = (title, summary, report, actions) =>
  card(null, h("h2", { tabindex: -1 }, title), summary, h("div.actions", {}, actions), reportView(report));

function nextSteps({ domain, path, revision }, route) {
  async function mock() {
    await configure(adminPath(domain), { mock: true });
    route.go(href(path));
  }
  return [
    h("a.button.primary", { href: href(path) }, "Browse endpoints"),
    revision === 1 && [
      button("Try it in mock mode", mock),
      h("a.button", { href: href(path, { tab: "credentials" }) }, "Set credentials"),
    ],
  ];
}

function upload(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value) body.append(name, value);
  }
  return request("POST", adminPath(), { body });
}

function uploadForm(given, begin) {
  const domain = input({ required: true, pattern: "[a-z0-9_\\-]{1,60}", value: given.domain, placeholder: "petstore" });
  const name = input({ value: given.name, placeholder: "The file's name" });
  const baseUrl = input({ type: "url", placeholder: "The document's own server" });
  const entry = input({ placeholder: "openapi.yaml" });
  const url = input({ type: "url", placeholder: "https://example.com/openapi.json", oninput: onUrl });
  const picker = filePicker((file) => {
    url.value = "";
    suggest(file.name);
  });

  let suggested = "";
  function suggest(source) {
    if (domain.value === suggested) domain.value = suggested = domainFor(source);
  }
  function onUrl() {
    picker.clear();
    if (URL.canParse(url.value)) suggest(nameIn(new URL(url.value)));
  }
  function send() {
    if (!picker.file() && !url.value) throw new Error("Choose a file, or paste a URL.");
    const texts = Object.entries({ domain, name, baseUrl, entry, url }).map(([key, box]) => [key, box.value.trim()]);
    return begin({ ...Object.fromEntries(texts), file: picker.file() });
  }

  return form(
    send,
    picker.element,
    field("Or a URL", url, "A document that came from a URL can be refreshed later."),
    field("Spec name", domain, "Lower-case letters, digits, `-` and `_`. Its tools will be under `/apis/<name>`."),
    h(
      "details",
      { open: Boolean(given.name) },
      h("summary", {}, "More options"),
      h(
        "div.stack",
        {},
        field("Collection name", name, "A spec can hold several documents. The same name replaces that one."),
        field("Base URL", baseUrl, "Where this collection's calls go. It wins over the spec's base URL."),
        field("Root file", entry, "For a ZIP that holds more than one document."),
      ),
    ),
    h("div.actions", {}, submit("Upload"), h("span.hint.while-busy", {}, "Reading the document…")),
  );
}

function filePicker(onPick) {
  const chooser = h("input", { type: "file", "aria-label": "Document", onchange: picked });
  const caption = h("div", {});
  const file = () => chooser.files[0];

  function describe() {
    const [title, hint] = file()
      ? [file().name, size(file().size)]
      : ["Drop a file here, or click to choose one", "OpenAPI, Swagger or Postman, as JSON, YAML or a ZIP"];
    fill(caption, h("p.name", {}, title), h("p.hint", {}, hint));
  }
  function picked() {
    describe();
    if (file()) onPick(file());
  }
  function clear() {
    chooser.value = "";
    describe();
  }
  function onDrag(event) {
    event.preventDefault();
    element.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer.files.length) {
      chooser.files = event.dataTransfer.files;
      picked();
    }
  }

  describe();
  const element = h(
    "div.drop",
    { ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag },
    icon("upload"),
    caption,
    chooser,
  );
  return { element, file, clear };
}

/** Most documents on the web are called `openapi.json` or the like, so then the host says more. */
function nameIn({ hostname, pathname }) {
  const file = pathname.split("/").at(-1);
  if (!/^(openapi|swagger|spec|api|index|$)/i.test(file)) return file;
  return /[a-z]/.test(hostname) ? (hostname.split(".").at(-2) ?? hostname) : "api";
}

const domainFor = (fileName) =>
  fileName
    .toLowerCase()
    .normalize("NFKD")
    .replace(/(\.postman_collection)?\.\w+$|\p{M}/gu, "")
    .replace(/[^a-z0-9_-]+/g, "-")
    .replace(/^-+|-+$/g, "")
    .slice(0, 60);
