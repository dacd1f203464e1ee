// Advice for a person in the console, worded from the `reason` and `details` of an error or a problem.
// The service's own sentences name fields of the admin API. A reason that is not listed here keeps its sentence.

import { href, readAddress } from "./address.js";
import { count } from "./format.js";
import { me } from "./session.js";

/** Each gives the text and perhaps the spec's tab that mends it, or nothing if these details are not its case. */
const ADVICE = {
  no_server: ({ operations }) => [
    operations
      ? `The document names no usable server for ${count(operations, "operation")}. Set a base URL under Settings.`
      : "The document names no server to call, so nothing was sent. Set a base URL under Settings.",
    "settings",
  ],
  servers_replaced: ({ operations }) => [
    `The base URL also replaces the own servers of ${count(operations, "operation")}. ` +
      "To keep those apart, clear it and map each server under Settings.",
    "settings",
  ],
  address_blocked: ({ origin, host, field }) => [
    `${origin} is blocked: it is not a public address, and no admin named it. ` +
      `Add ${host} to the service's \`SPECBRIDGE_ALLOW_HOSTS\` or, if you trust it, enter it as the ` +
      (field ? "credential's token URL." : "base URL."),
    field ? "credentials" : "settings",
  ],
  no_credential: ({ scheme, operations, prefix }) => [
    `No credential is set for \`${scheme}\`${operations ? `, needed by ${count(operations, "operation")}` : ""}. ` +
      `Set one under Credentials${prefix ? `, with the prefix \`${prefix}\`` : ""}.`,
    "credentials",
  ],
  binding_unused: ({ scheme }) => [
    `No operation asks for \`${scheme}\`, so it is never sent. Remove it, or have it sent with every call.`,
    "credentials",
  ],
  unknown_scheme: ({ field }) => [
    `The document has no security scheme ${named(field)}, so that credential is never sent. ` +
      "Remove it, or have it sent with every call.",
    "credentials",
  ],
  secret_missing: ({ secret }) => [
    `The secret \`${secret}\` is not stored. Enter the credential again.`,
    "credentials",
  ],
  secret_unusable: (_, message) => [message, "credentials"],
  origin_not_bound: ({ field, origin }) => [
    `The credential ${named(field)} is not sent to ${origin}, since it was set for another address. ` +
      "If you trust this one, choose Rebind under Credentials.",
    "credentials",
  ],
  token_origin_not_bound: ({ field, origin }) => [
    `The document now gets tokens from ${origin}, which the credential ${named(field)} was not set for. ` +
      "If you trust it, choose Rebind under Credentials.",
    "credentials",
  ],
  no_token_url: () => ["No token URL is known for this credential. Enter one under Credentials.", "credentials"],
  token_refused: (_, message) => [message, "credentials"],
  upstream_refused({ status, url, credentialSent }) {
    if (status !== 401) return;
    if (url) return [`${url} asks for a credential. Choose a stored secret to download with, under More options.`];
    const cause = credentialSent
      ? "The credential was sent, and refused. Check its value, and whether it needs a prefix such as `Token`."
      : "No credential was sent. Set one under Credentials.";
    return [`The API answered 401. ${cause}`, "credentials"];
  },
  over_limit: ({ setting }, message) => [`${message} To allow it, start the service with a larger \`${setting}\`.`],
  title_differs: ({ name, storedTitle, title }) => [
    `The collection \`${name}\` holds “${storedTitle}”, and this document is “${title}”. ` +
      `Under More options, enter a new collection name to keep both, or \`${name}\` to replace it.`,
  ],
  entry_needed: ({ candidates }) => [
    `There are several API descriptions among these files. Choose one as the root file: ${listed(candidates)}.`,
  ],
  entry_not_found: ({ entry, candidates }) => [
    `There is no file \`${entry}\`. Choose another root file${candidates.length ? `: ${listed(candidates)}` : ""}.`,
  ],
  remote_refs_off: () => [
    "This refers to another site, which was not read. " +
      "To allow that, upload again with “Follow references to other sites”, under More options.",
  ],
  effect_suggested: ({ effect, overrides }) => [
    `Going by their names, these count as writes but ${effect === "read" ? "only read" : "destroy something"}: ` +
      `${listed(Object.keys(overrides))}.`,
  ],
  not_as_expected: () => ["Nothing was sent: mock mode or the API's address has changed since this was shown."],
};

const TABS = { settings: "Open Settings", credentials: "Open Credentials" };
const MOST_LISTED = 8;

/** `{ text, link }`, where a link is `[label, address]`. `path` is the spec or collection; by default the page's. */
export function advise({ message, reason, details = {} }, path = pathInView()) {
  const [text, tab] = (Object.hasOwn(ADVICE, reason) && ADVICE[reason](details, message)) || [message];
  const canFollow = tab && path && me.admin.length > 0 && tab !== readAddress().query.tab;
  return { text, link: canFollow ? [TABS[tab], href(path, { tab })] : null };
}

function pathInView() {
  const { path } = readAddress();
  return path[0] === "apis" && path.length > 1 ? path.slice(0, 3).join("/") : null;
}

/** A credential, by the field of the settings that holds it. */
const named = (field) => (field === "network" ? "of the client certificate" : `\`${field.replace(/^auth\./, "")}\``);

function listed(names) {
  const shown = names.slice(0, MOST_LISTED).map((name) => `\`${name}\``);
  return shown.join(", ") + (names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : "");
}
