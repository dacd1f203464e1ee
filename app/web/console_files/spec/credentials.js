// A spec's upstream credentials: one for each security scheme, and the default. The user gives only the secret.

import { adminPath, configure, optional, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can } from "../core/session.js";
import { button, field, input, submit, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { markdown } from "../parts/markdown.js";
import { problemList } from "../parts/report.js";
import { form } from "../parts/forms.js";
import { list } from "../parts/lists.js";
import { badge, card, notice } from "../parts/widgets.js";

const DEFAULT = "default";
const LOGIN = "The user name and password, as `user:password`.";
const OAUTH = 'A ready token, or JSON such as `{"clientId": "…", "clientSecret": "…"}` or `{"refreshToken": "…"}`.';
const KINDS = {
  apiKey: ["API key", "The key itself."],
  bearer: ["Bearer token", "The token, without the word Bearer."],
  basic: ["Basic authentication", LOGIN],
  digest: ["Digest authentication", LOGIN],
  oauth2: ["OAuth2", OAUTH],
  openIdConnect: ["OpenID Connect", OAUTH],
  hmac: ["HMAC signature", 'JSON: `{"apiKey": "…", "secretKey": "…"}`.'],
};

export function credentialsTab({ spec, route }) {
  const schemes = new Map(spec.collections.flatMap(({ document }) => Object.entries(document.securitySchemes)));
  const bindings = new Map(Object.entries(spec.settings.auth ?? {}));
  const names = [...new Set([...schemes.keys(), ...bindings.keys(), DEFAULT])];
  const problems = credentialProblems(spec);
  const row = (name) => credentialRow({ spec, name, scheme: schemes.get(name), binding: bindings.get(name), route });
  return h(
    "div.narrow.stack",
    {},
    card(
      `Credentials of ${spec.domain}`,
      h("p.hint", {}, "Specbridge adds them to each call. They are stored encrypted, and nobody can read them back."),
      !can("secret/set") && notice("info", "This key may not change credentials."),
      list(names, row),
    ),
    problems.length > 0 && card("Warnings", problemList(problems)),
  );
}

export const credentialProblems = ({ collections }) =>
  collections.flatMap((each) => each.problems).filter(({ pointer }) => pointer === "#/security");

function credentialRow(credential) {
  const { spec, name, scheme, binding } = credential;
  const [kind] = KINDS[typeOf(credential)] ?? [];
  const place = scheme?.name && ` in the ${scheme.location} ${scheme.name}`;
  const overriding = spec.collections.filter(({ settings }) => Object.hasOwn(settings.auth ?? {}, name));
  return h(
    "div.row.wraps",
    { role: "group", "aria-label": name },
    h(
      "div",
      {},
      h("p.details", {}, h("span.name", {}, name), binding ? badge("Set", "good") : badge("Not set")),
      h(
        "p.hint",
        {},
        kind ?? `${scheme.type}, which cannot be set here`,
        place,
        name === DEFAULT && ", for calls that no other credential fits",
      ),
      binding?.origins && h("p.hint", {}, `Sent only to ${binding.origins.join(", ")}`),
      overriding.map(({ slug }) => h("p.hint", {}, `The collection ${slug} has its own, which wins.`)),
    ),
    can("secret/set") &&
      kind &&
      h(
        "div.actions",
        {},
        button(binding ? "Replace" : "Set", () => askForSecret(credential), "small"),
        binding && button("Rebind", () => rebind(credential), "small"),
        binding && button("Remove", () => remove(credential), "small danger"),
      ),
  );
}

const typeOf = ({ scheme, binding }) =>
  binding?.type ??
  scheme?.type ??
  (binding?.tokenUrl || binding?.issuer ? "oauth2" : binding?.name ? "apiKey" : "bearer");

/** A name of its own, so that replacing it never changes a secret that other specs share. */
const secretName = ({ spec, name }) => `${spec.domain}/${encodeURIComponent(name)}`.slice(0, 200);

async function bind({ spec, name, route }, binding, done) {
  await configure(adminPath(spec.domain), { auth: { [name]: binding } });
  toast(done);
  await route.reload();
}

function askForSecret(credential) {
  const [, hint] = KINDS[typeOf(credential)];
  const value = input({ type: "password", required: true, autofocus: true, autocomplete: "new-password" });
  async function save() {
    await post("/system/secret/set", { name: secretName(credential), value: value.value });
    await bind(credential, { secret: secretName(credential) }, "Credential saved");
    dialog.close();
  }
  const description = credential.scheme?.description;
  const dialog = openDialog(
    `Set ${credential.name}`,
    description && markdown(description),
    form(save, field("Secret", value, hint), h("div.actions.end", {}, submit("Save credential"))),
  );
}

async function rebind(credential) {
  const effect =
    "A credential goes only to the addresses that were in use when it was set. " +
    "This replaces them with those in use now, so check “Where calls go” under Settings first.";
  if (await confirmed(`Send ${credential.name} to the current address?`, "Rebind", effect)) {
    await bind(credential, { origins: null, tokenOrigins: null }, "Credential rebound");
  }
}

async function remove(credential) {
  const name = secretName(credential);
  const isOwn = credential.binding.secret === name;
  const effect = `Calls will go without it.${isOwn ? ` The stored secret \`${name}\` is deleted.` : ""}`;
  if (!(await confirmed(`Remove ${credential.name}?`, "Remove", effect))) return;
  await bind(credential, null, "Credential removed");
  if (isOwn) await optional(post("/system/secret/delete", { name }));
}
