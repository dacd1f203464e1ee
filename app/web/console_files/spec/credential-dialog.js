// The form that sets a credential: its type, the parts of its secret, and where it goes.

import { advise } from "../core/advice.js";
import { fill, h } from "../core/dom.js";
import { service } from "../core/session.js";
import { codeBlock } from "../parts/code.js";
import { field, input, select, toast } from "../parts/controls.js";
import { formDialog } from "../parts/forms.js";
import { markdown } from "../parts/markdown.js";
import { notice, withCode } from "../parts/widgets.js";
import { GRANTS, SIGN_IN_CLIENT, TYPES, fetchesTokens, partInput, secretFrom, typeOf } from "./credential-types.js";

const NEW_VALUE = "";
const LONGEST_NAME = 190;
const PLACES = [
  ["header", "A header"],
  ["query", "The query"],
  ["cookie", "A cookie"],
];
const FIELDS = {
  in: ["Sent in"],
  name: ["Sent as", "The name of the header, query parameter or cookie."],
  prefix: ["Prefix", "A word that goes before the value, such as `Token`."],
  authorizationUrl: ["Authorization URL", "Where people sign in. Needed if neither the document nor an issuer says."],
  tokenUrl: ["Token URL", "Needed if the document names none, or a wrong one."],
  issuer: ["Issuer", "In place of a token URL: the address below which `/.well-known/openid-configuration` is."],
  scopes: ["Scopes", "With spaces between them. By default, those that each operation lists."],
  audience: ["Audience", "Which API the token is for, if the token server asks."],
  region: ["Region"],
  service: ["Service"],
};

const ACCOUNT_SCOPES = "With spaces between them. By default, all that the document declares.";

const labelled = (kinds) => Object.entries(kinds).map(([name, { label }]) => [name, label]);

/** `secrets` are the stored ones, each with what uses it. `readAgain` gives both anew, after someone else's change. */
export function credentialDialog(credential, secrets, readAgain) {
  const { level, name, scheme, route } = credential;
  let { binding } = credential;
  const type = select(labelled(TYPES), { value: typeOf(scheme, binding) ?? "bearer", name: "type" });
  const grant = select(labelled(GRANTS));
  const stored = [...new Set([binding?.secret, ...secrets.map((secret) => secret.name)])].filter(Boolean);
  const sources = [[NEW_VALUE, "Enter a new one"], ...stored.map((each) => [each, `The stored ${each}`])];
  const source = select(sources, { value: binding?.secret ?? NEW_VALUE, name: "secret" });
  const always = input({ type: "checkbox", checked: binding?.always });
  const perUser = input({ type: "checkbox", checked: binding?.perUser });
  const signsIn = input({ type: "checkbox", checked: !binding?.perUser || Boolean(binding.secret) });
  const sourceField = field("Secret", source);
  const settings = settingControls(scheme, binding);
  // Each part has one control, so that a changed type or grant loses nothing that was typed.
  const parts = {};
  const part = (part) => (parts[part] ??= partInput(part));
  const [fields, reach] = [h("div.stack", {}), h("div", {})];

  const hasFlow = () => perUser.checked && fetchesTokens(type.value) && signsIn.checked;
  const hasSecret = () => !perUser.checked || hasFlow();
  const isNew = () => hasSecret() && source.value === NEW_VALUE;
  const shape = () =>
    hasFlow() ? SIGN_IN_CLIENT : fetchesTokens(type.value) ? GRANTS[grant.value] : TYPES[type.value];
  const fieldNames = () => TYPES[type.value].fields.filter((each) => each !== "authorizationUrl" || hasFlow());
  const signsInField = field("Let them sign in at the API", signsIn, "Otherwise each pastes a token.");

  function showFields() {
    const { parts: labels, optional = {} } = shape();
    const partField = ([each, label]) =>
      field(label, Object.assign(part(each), { required: !optional[each] }), optional[each] && "Optional.");
    const hint = (each) => (each === "scopes" && hasFlow() ? ACCOUNT_SCOPES : FIELDS[each][1]);
    signsInField.hidden = !(perUser.checked && fetchesTokens(type.value));
    sourceField.hidden = !(hasSecret() && stored.length);
    fill(
      fields,
      hasFlow() && redirectUri(credential.spec.domain),
      isNew() && [
        fetchesTokens(type.value) && !hasFlow() && field("Grant", grant),
        Object.entries(labels).map(partField),
      ],
      fieldNames().map((each) => field(FIELDS[each][0], settings[each], hint(each))),
    );
    showReach();
  }

  /** Null for what the document already says, so that a later version of it can still change that. */
  function chosenBinding() {
    const chosen = Object.fromEntries(Object.keys(FIELDS).map((each) => [each, null]));
    for (const each of fieldNames()) chosen[each] = settings[each].value.trim() || null;
    if (chosen.in === (scheme?.location ?? "header")) chosen.in = null;
    // These two can be set to be empty, which an empty field would undo.
    if (!chosen.prefix && binding?.prefix === "") chosen.prefix = "";
    chosen.scopes = chosen.scopes?.split(/[\s,]+/) ?? (binding?.scopes?.length === 0 ? [] : null);
    Object.assign(chosen, perUser.checked ? { perUser: true, keys: null } : { perUser: null });
    const isImplied = !binding?.type && type.value === typeOf(scheme, chosen);
    return { ...chosen, type: isImplied ? null : type.value, always: always.checked || null };
  }

  /** A binding keeps the origins that it has. Only Rebind moves them. */
  function destinations() {
    const { tokenUrl, issuer } = chosenBinding();
    const own = [tokenUrl, issuer].filter((url) => URL.canParse(url)).map((url) => new URL(url).origin);
    const fromDocument = binding?.tokenOrigins ?? (own.length ? [] : credential.tokenServers);
    return { origins: binding?.origins ?? credential.origins, tokenServers: [...new Set([...own, ...fromDocument])] };
  }

  function showReach() {
    const { origins, tokenServers } = destinations();
    const text = origins.length
      ? reachText(origins, tokenServers)
      : "There is no server to send it to yet. Once you have set a base URL, choose Rebind.";
    fill(reach, notice(origins.length ? "info" : "warn", h("p", {}, withCode(text))));
  }

  async function save() {
    const secret = isNew() ? nameForNewValue(credential, secrets) : hasSecret() ? source.value : null;
    const patch = { auth: { [name]: { ...chosenBinding(), secret } } };
    if (isNew()) patch["~secrets"] = { [secret]: secretFrom(shape().parts, (each) => part(each).value) };
    const { origins, tokenServers } = destinations();
    try {
      await level.change(patch, { auth: { [name]: binding ?? null } }, [...origins, ...tokenServers]);
    } catch (error) {
      if (error.reason !== "not_as_expected") throw error;
      [credential, secrets] = await readAgain();
      ({ binding } = credential);
      showReach();
      await route.reload();
      throw new Error(`${advise(error).text} Check where it goes, and save again to store yours all the same.`);
    }
    toast("Credential saved");
    await route.reload();
  }

  // A shared credential is no OAuth client for people, nor the other way round.
  perUser.addEventListener("change", () => {
    source.value = (perUser.checked === Boolean(binding?.perUser) && binding?.secret) || NEW_VALUE;
  });
  for (const choice of [type, grant, source, perUser, signsIn]) choice.addEventListener("change", showFields);
  fields.addEventListener("input", showReach);
  showFields();
  formDialog(
    `Set ${name} of ${level.name}`,
    "Save credential",
    save,
    scheme?.description && markdown(scheme.description),
    field("Type", type),
    field("Each caller uses their own account", perUser, "Nothing shared is sent. They connect it under My accounts."),
    signsInField,
    sourceField,
    fields,
    field("Send it with every call", always, "Also where the document does not ask for it."),
    reach,
  );
  fields.querySelector("input[required]")?.focus();
}

const redirectUri = (domain) =>
  h(
    "div.field",
    {},
    h("p", {}, "Register an OAuth client at the API, with this redirect URI:"),
    codeBlock(`${service.address}/~oauth/connected/${encodeURIComponent(domain)}`, "Redirect URI"),
  );

function settingControls(scheme = {}, binding = {}) {
  const text = (name, more) => input({ name, value: binding[name], ...more });
  return {
    in: select(PLACES, { name: "in", value: binding.in ?? scheme.location ?? "header" }),
    name: text("name", { placeholder: scheme.name }),
    prefix: text("prefix"),
    authorizationUrl: text("authorizationUrl", { type: "url", placeholder: scheme.authorizationUrl }),
    tokenUrl: text("tokenUrl", { type: "url", placeholder: Object.values(scheme.tokenUrls ?? {})[0] }),
    issuer: text("issuer", { type: "url" }),
    scopes: text("scopes", { value: binding.scopes?.join(" ") }),
    audience: text("audience"),
    region: text("region", { placeholder: scheme.region }),
    service: text("service", { placeholder: scheme.service }),
  };
}

export const reachText = (origins, tokenServers) =>
  tokenServers.length
    ? `The secret goes to the token server at ${tokenServers.join(", ")}. Tokens go only to ${origins.join(", ")}.`
    : `Sent only to ${origins.join(", ")}.`;

/** Whether nothing but this credential uses its secret. */
export function ownsSecret({ spec, level, name, binding }, secrets) {
  const isThis = (use) =>
    use.domain === spec.domain && use.collection === level.slug && use.field === `auth.${name}.secret`;
  const found = secrets.find((secret) => secret.name === binding?.secret);
  return Boolean(found?.usedBy.every(isThis)) && !found.usedByMounts && !found.usedByPlugins;
}

/** A new value never replaces a secret that something else uses, or that was left by another spec. */
function nameForNewValue(credential, secrets) {
  if (ownsSecret(credential, secrets)) return credential.binding.secret;
  const usual = `${credential.level.name}/${encodeURIComponent(credential.name)}`.slice(0, LONGEST_NAME);
  for (let number = 1; ; number++) {
    const name = number === 1 ? usual : `${usual}-${number}`;
    if (!secrets.some((secret) => secret.name === name)) return name;
  }
}
