// The form that names a document and where it goes.

import { fill, h } from "../core/dom.js";
import { field, input, moreOptions, select, submit } from "../parts/controls.js";
import { form } from "../parts/forms.js";
import { filePicker } from "./picker.js";

/** `begin` gets the fields of an upload. `offer(secrets)` lists the names that a download can use. */
export function uploadForm(given, begin) {
  const controls = {
    domain: input({ required: true, pattern: "[a-z0-9_\\-]{1,60}", value: given.domain, placeholder: "petstore" }),
    name: input({ value: given.name, placeholder: "The file's name" }),
    baseUrl: input({ type: "url", placeholder: "The document's own server" }),
    entry: input({ placeholder: "openapi.yaml" }),
    url: input({ type: "url", placeholder: "https://example.com/openapi.json", oninput: onUrl }),
    secret: select([]),
    secretAs: input({ placeholder: "bearer" }),
    remoteRefs: input({ type: "checkbox" }),
    strict: input({ type: "checkbox" }),
  };
  for (const [name, control] of Object.entries(controls)) control.name = name;
  const { domain, url } = controls;

  const overlays = h("input", { type: "file", multiple: true });

  let suggested = "";
  function suggest(source) {
    if (domain.value === suggested) domain.value = suggested = domainFor(source);
  }
  const picker = filePicker((name) => {
    url.value = "";
    suggest(name);
  });
  function onUrl() {
    picker.clear();
    if (URL.canParse(url.value)) suggest(nameIn(new URL(url.value)));
  }
  async function send() {
    if (!picker.name() && !url.value) throw new Error("Choose a file, or paste a URL.");
    const valueOf = (control) => (control.type === "checkbox" ? control.checked && "1" : control.value.trim());
    const fields = Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, valueOf(control)]));
    await begin({ ...fields, file: picker.name() && (await picker.read()), overlay: [...overlays.files] });
  }

  const secretFields = h(
    "div.stack",
    {},
    field("Download with the secret", controls.secret, "For a URL that asks for a credential."),
    field("Send the secret as", controls.secretAs, "`bearer`, `basic`, `digest`, `header:NAME` or `query:NAME`."),
  );
  function offer(secrets) {
    const chosen = controls.secret.value;
    const option = (name) => h("option", { value: name, selected: name === chosen }, name || "None");
    fill(controls.secret, ["", ...secrets].map(option));
    secretFields.hidden = secrets.length === 0;
  }

  const element = form(
    send,
    picker.element,
    field("Or a URL", url, "Of a document, or of its Swagger UI, Redoc or Scalar page. It can be refreshed later."),
    field("Spec name", domain, "Lower-case letters, digits, `-` and `_`. Its tools will be under `/apis/<name>`."),
    moreOptions(
      Boolean(given.name),
      field("Collection name", controls.name, "A spec can hold several documents. The same name replaces that one."),
      field("Base URL", controls.baseUrl, "Where this collection's calls go. It wins over the spec's base URL."),
      field("Root file", controls.entry, "Where the files hold more than one API description."),
      field("Overlays", overlays, "OpenAPI Overlay files that mend it. They replace any that the collection has."),
      secretFields,
      field("Follow references to other sites", controls.remoteRefs),
      field("Refuse it if it has any problem", controls.strict),
    ),
    h("div.actions", {}, submit("Upload"), h("span.hint.while-busy", {}, "Reading the document…")),
  );
  return { element, offer };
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
