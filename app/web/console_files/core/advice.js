// Advice for a person in the console, worded from the `reason` and `details` of an error or a problem.
// The service's own sentences name fields of the admin API. A reason that is not listed here keeps its sentence.

import { href, readAddress } from "./address.js";
import { count, lastSegment } from "./format.js";
import { can, me } from "./session.js";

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
  unknown_scheme: ({ field }) =>
    field && [
      `The document has no security scheme ${named(field)}, so that credential is never sent. ` +
        "Remove it, or have it sent with every call.",
      "credentials",
    ],
  secret_missing: ({ secret }) => [
    `The secret \`${secret}\` is not stored. Enter the credential again.`,
    "credentials",
  ],
  secret_unusable: ({ domain, wanted }) => [
    `The secret must hold ${wanted}${domain ? `, since \`${domain}\` uses it` : ""}.`,
    "credentials",
  ],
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
  token_refused: (_, message) => [
    message.replace(/ An admin can check .*$/, " Check its secret, token URL and scopes."),
    "credentials",
  ],
  scheme_unsupported: ({ field, declared }) => [
    `The credential ${named(field)} is for \`${declared}\`, which is not supported. ` +
      "If the API also takes a key, a token or a password as it is, choose that type for it.",
    "credentials",
  ],
  upstream_refused({ status, url, credentialSent, prefix, location }) {
    if (location) return [`The API redirects to ${location}, which was not followed. Check the base URL.`, "settings"];
    if (status !== 401) return;
    if (url) return [`${url} asks for a credential. Choose a stored secret to download with, under More options.`];
    const cause = credentialSent
      ? `The credential was sent, and refused. Check its value${prefix ? `, and give it the prefix \`${prefix}\`` : ""}.`
      : "No credential was sent. Set one under Credentials.";
    return [`The API answered 401. ${cause}`, "credentials"];
  },
  over_limit: ({ setting }, message) =>
    setting && [`${message} To allow it, start the service with a larger \`${setting}\`.`],
  title_differs: ({ name, storedTitle, title }) => [
    `The collection \`${name}\` holds “${storedTitle}”, and this document is “${title}”. ` +
      `Under More options, enter a new collection name to keep both, or \`${name}\` to replace it.`,
  ],
  entry_needed: ({ candidates }) => [
    "There are several API descriptions among these files. " +
      `Under More options, enter one as the root file: ${listed(candidates)}.`,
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
  no_description_in_zip: () => [
    "None of these files is an API description. If one should be, enter it as the root file to see its error.",
  ],
  server_variable: ({ template }) => [
    `The server's address has a variable with no default, so it is not used. Set a base URL like \`${template}\`.`,
    "settings",
  ],
  authorization_parameter: ({ count: operations }) => [
    `An \`Authorization\` header is declared without a security scheme, by ${count(operations, "operation")}. ` +
      "It is no argument. To send it, set the credential `default`.",
    "credentials",
  ],
  problems_omitted: ({ omitted }) => [
    `${count(omitted, "more problem")} cannot be listed here. \`specbridge validate\` lists them all.`,
  ],
  mcp_server: ({ url }) => [`${url} is an MCP server, and no API description.`],
  not_authorized: ({ mount }) => [`Nothing was sent: nobody has signed in to the server of \`${mount}\` yet.`],
  not_as_expected: (details) => [whatChanged(details)],
  approval_required: ({ status }) => [
    status === "approved"
      ? "This was approved, and has not been sent yet."
      : "Nothing was sent: this waits for someone else's approval. Once it has that, do it again.",
  ],
  approval_expired: () => ["That approval has expired, and nothing was sent. Send the call anew to ask again."],
  approval_mismatch: () => ["The request is no longer the one that was approved. Send the call anew to ask again."],
  not_connected: ({ domain }) => [`Nothing was sent: \`${domain}\` is called with your own account.`],
};

const TABS = { settings: "Open Settings", credentials: "Open Credentials" };
const MOST_LISTED = 8;

/** `{ text, link }`, where a link is `[label, address]`. `path` is the spec or collection; by default the page's. */
export function advise({ message, reason, details = {}, approval }, path = pathInView()) {
  const [text, tab] = (Object.hasOwn(ADVICE, reason) && ADVICE[reason](details, message)) || [message];
  // What is said of a spec's tabs does not hold for a mount.
  if (tab && readAddress().path[0] === "mounts") return { text: message, link: null };
  if (reason === "mcp_server")
    return { text, link: can("registry/write") && ["Mount it", href("mounts", { url: details.url })] };
  if (approval) return { text, link: ["Open the approval", href(`approvals/${approval.id}`)] };
  if (reason === "not_connected") {
    return { text, link: ["Connect it", href(details.url ? `connect/${lastSegment(details.url)}` : "accounts")] };
  }
  const canFollow = tab && path && me.admin.length > 0 && tab !== readAddress().query.tab;
  return { text, link: canFollow ? [TABS[tab], href(path, { tab })] : null };
}

function pathInView() {
  const { path } = readAddress();
  return path[0] === "apis" && path.length > 1 ? path.slice(0, 3).join("/") : null;
}

function whatChanged({ mock, origin, effect, usedBy, revision, digest, origins, collections, mount, plugin }) {
  const now = (text) => `Nothing was changed: ${text} since this was shown.`;
  if (mock) return "Nothing was sent: mock mode was turned on since this was shown.";
  if (mock === false || origin) {
    const where = origin ? `the real API at ${origin}` : "the real API";
    return `Nothing was sent: mock mode or the address has changed, and the call would now go to ${where}.`;
  }
  if (effect) return `Nothing was sent: this tool now counts as \`${effect}\`, which is not what was shown.`;
  if (usedBy || mount || plugin) return now(`\`${mount ?? plugin ?? usedBy[0].domain}\` has begun to use this secret`);
  if (digest) return now("the document has changed");
  if (revision !== undefined) return now(revision ? `someone stored revision ${revision}` : "it was deleted");
  if (origins) return now(`the credential would now go to ${listed(origins)}, which has changed`);
  return now(collections ? "the spec's collections have changed" : "someone else has changed this");
}

/** A credential, by the field of the settings that holds it. */
const named = (field) => (field === "network" ? "of the client certificate" : `\`${field.replace(/^auth\./, "")}\``);

function listed(names) {
  const shown = names.slice(0, MOST_LISTED).map((name) => `\`${name}\``);
  return shown.join(", ") + (names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : "");
}
