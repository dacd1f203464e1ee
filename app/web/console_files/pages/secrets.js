// The stored secrets, and what uses each.

import { href, placeHref } from "../core/address.js";
import { listAll, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can } from "../core/session.js";
import { button, field, input, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { filtered, table } from "../parts/lists.js";
import { loadManaged, managedBadge } from "../parts/managed.js";
import { badge, empty, notice, pageHead, when } from "../parts/widgets.js";

const HEADINGS = ["Name", "Used by", "Stored", ""];
const VALUE = "A token, `user:password`, a JSON object of parts, or PEM text. It cannot be read back.";

export async function secretsPage(route) {
  const [secrets, fileOf] = await Promise.all([listAll("/system/secret/list"), loadManaged()]);
  const add = can("secret/set") && button([icon("plus"), "New secret"], () => askForValue(null, route), "primary");
  const cells = (secret) => [
    [h("p.name.mono", {}, secret.name), managedBadge(fileOf("secret", secret.name))],
    useLines(secret).length ? useLines(secret) : badge("Unused"),
    when(secret.updatedAt),
    h(
      "div.actions.end",
      {},
      can("secret/set") && button("Replace", () => askForValue(secret, route), "small"),
      can("secret/delete") && button("Delete", () => remove(secret, route), "small danger"),
    ),
  ];
  return [
    pageHead({ title: "Secrets", details: "What Specbridge logs in to APIs with, stored encrypted.", actions: add }),
    secrets.length
      ? filtered(route, "Filter by name", (matches) => {
          const shown = secrets.filter(({ name }) => matches(name));
          return shown.length ? table(HEADINGS, shown, cells) : empty("Nothing matches", "No secret has that name.");
        })
      : empty("No secrets yet", "Set a credential on an API's page, and its secret is listed here."),
  ];
}

const useLines = ({ usedBy, usedByMounts = [], usedByPlugins = [] }) => [
  ...usedBy.map(useLine),
  ...usedByMounts.map((path) => h("p.details", {}, h("a", { href: placeHref(path) }, path), "a mount")),
  ...usedByPlugins.map((id) => h("p.details", {}, `The plugin ${id}`)),
];

function useLine({ domain, collection, field }) {
  const place = [domain, collection].filter(Boolean).join("/");
  const address = href(`apis/${place}`, {
    tab: field === "url" ? "document" : "credentials",
    scope: collection ? "collection" : "spec",
  });
  return h("p.details", {}, h("a", { href: address }, place), purposeOf(field));
}

function purposeOf(field) {
  const [, scheme, keyId] = field.match(/^auth\.(.*)\.(?:secret|keys\.([^.]*))$/s) ?? [];
  if (scheme) return `credential ${scheme}${keyId ? `, for the key ${keyId}` : ""}`;
  return { url: "downloading its document", "network.proxySecret": "its proxy" }[field] ?? "client certificate";
}

const usesNotice = (text, secret) => useLines(secret).length > 0 && notice("warn", h("p", {}, text), useLines(secret));

function askForValue(secret, route) {
  const name = input({ required: true, maxlength: 200, pattern: "[^:]*[^:\\s][^:]*", title: "Any text but a colon" });
  const value = h("textarea.grows.mono.masked", { required: true, rows: 2, autocomplete: "off", spellcheck: "false" });
  async function save() {
    const chosen = secret?.name ?? name.value.trim();
    if (!secret && (await listAll("/system/secret/list")).some((other) => other.name === chosen)) {
      throw new Error(`There is a secret \`${chosen}\` already. Choose another name, or replace that one.`);
    }
    await post("/system/secret/set", { name: chosen, value: value.value });
    toast("Secret saved");
    await route.reload();
  }
  formDialog(
    secret ? `Replace ${secret.name}` : "New secret",
    "Save secret",
    save,
    secret ? usesNotice("These use the new value at once:", secret) : field("Name", name),
    field("Value", value, VALUE),
  );
}

async function remove(secret, route) {
  const { name } = secret;
  const effect = usesNotice("These will fail until it is stored again:", secret) || "Nothing uses it.";
  if (!(await confirmed(`Delete ${name}?`, "Delete", effect, "Its value cannot be recovered."))) return;
  try {
    await post("/system/secret/delete", { name, ifUnused: useLines(secret).length === 0 });
    toast("Secret deleted");
  } finally {
    await route.reload();
  }
}
