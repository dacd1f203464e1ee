// Adds a mount, or changes one.

import { placeHref } from "../core/address.js";
import { optional, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { parse, typeOf } from "../core/json.js";
import { can, listIfAllowed } from "../core/session.js";
import { field, input, moreOptions, select, toast } from "../parts/controls.js";
import { formDialog } from "../parts/forms.js";
import { KINDS, URL_FIELDS, serverOf } from "./health.js";

const TOOLS =
  '[{"name": "get_order", "description": "Read an order", "method": "GET", "pathTemplate": "/orders/{id}"}]';
const SERVERS = {
  mcp: ["URL", "https://example.com/mcp"],
  http: ["Base URL", "https://api.example.com/v1"],
  remote: ["URL", "https://gateway.example.com"],
  context: ["Provider", "storage, s3 or a plugin's id"],
  skillhub: ["Provider", "storage or s3"],
};
const NONE = "";
// A secret's name has no colon.
const [OAUTH, OWN_OAUTH, OWN_TOKEN] = [":oauth", ":own-oauth", ":own-token"];
const LOGINS = {
  [OAUTH]: { label: "OAuth, one account for everyone", kinds: ["mcp"], config: { auth: "oauth" } },
  [OWN_OAUTH]: { label: "OAuth, each caller's own account", kinds: ["mcp"], config: { auth: "oauth", perUser: true } },
  [OWN_TOKEN]: { label: "Each caller's own token", kinds: ["mcp", "http"], config: { perUser: true } },
};
const IN_FIELDS = ["kind", ...Object.values(URL_FIELDS), "provider", "authRef", "skRef", "auth", "perUser", "tools"];

/** `given` is the mount to change, or one without a path to start from. */
export async function mountDialog(route, given = { config: {} }) {
  const { config } = given;
  const isNew = !given.path;
  const bound = config.authRef ?? config.skRef;
  const secrets = await secretOptions(bound);
  const others = Object.fromEntries(Object.entries(config).filter(([name]) => !IN_FIELDS.includes(name)));

  const kind = select(Object.entries(KINDS), { value: given.kind ?? "mcp", disabled: !isNew, onchange: suit });
  const path = input({ required: true, placeholder: "tools/docs", value: given.path, readonly: !isNew });
  const server = input({ required: true, value: serverOf({ kind: kind.value, config }) });
  const description = input({ required: true, maxlength: 2000, value: given.description });
  const logins = Object.entries(LOGINS).map(([value, { label }]) => [value, label]);
  const own = config.auth ? (config.perUser ? OWN_OAUTH : OAUTH) : config.perUser && OWN_TOKEN;
  const login = select([[NONE, "None"], ...secrets, ...logins], { name: "authRef", value: own || bound || NONE });
  const tools = jsonArea(config.tools, { rows: 5, placeholder: TOOLS });
  const allowsHost = h("input", { type: "checkbox" });
  const more = jsonArea(Object.keys(others).length ? others : undefined, { placeholder: '{"timeout": 60}' });
  const virtualize = jsonArea(given.virtualize, { placeholder: '{"hide": ["reindex"]}' });
  const serverField = field("URL", server);
  const toolsField = field("Tools", tools, "As JSON. For an API that has a description, upload that instead.");
  const hostField = field("Put its host on the list of those whose trees may be mounted", allowsHost);

  function suit() {
    [serverField.firstChild.textContent, server.placeholder] = SERVERS[kind.value] ?? ["Plugin", "Its id"];
    toolsField.hidden = kind.value !== "http";
    hostField.hidden = kind.value !== "remote" || !can("federation/add");
    for (const option of login.options) option.hidden = LOGINS[option.value]?.kinds.includes(kind.value) === false;
    if (login.selectedOptions[0].hidden) login.value = NONE;
  }

  async function save() {
    const secret = login.value && { [kind.value === "remote" ? "skRef" : "authRef"]: login.value };
    const node = {
      description: description.value,
      config: {
        ...read(more, "More of its config", "object"),
        kind: kind.value,
        [URL_FIELDS[kind.value] ?? "provider"]: server.value.trim(),
        ...(Object.hasOwn(LOGINS, login.value) ? LOGINS[login.value].config : secret),
        ...(!toolsField.hidden && { tools: read(tools, "Tools", "array") ?? [] }),
      },
      virtualize: read(virtualize, "Changes to its tools", "object"),
    };
    const at = path.value.trim();
    if (isNew && (await optional(post("/system/registry/get", { path: at })))?.health) {
      throw new Error(`Something is mounted at \`${at}\` already. Choose another path, or edit that mount.`);
    }
    if (!hostField.hidden && allowsHost.checked) {
      await post("/system/federation/add", { host: URL.parse(server.value.trim())?.hostname ?? "" });
    }
    const saved = await (isNew
      ? post("/system/registry/write", { ...node, path: at, kind: kind.value })
      : post("/system/registry/update", {
          path: at,
          patch: { ...node, virtualize: node.virtualize ?? null },
          expect: { updatedAt: given.updatedAt },
        }).finally(route.reload));
    toast(isNew ? "Mounted" : "Mount saved");
    if (isNew) route.go(placeHref(saved.path));
  }

  suit();
  formDialog(
    isNew ? "Add a mount" : `Edit ${given.path}`,
    isNew ? "Mount" : "Save mount",
    save,
    field("Kind", kind),
    serverField,
    hostField,
    field("Path", path, "Its place in the tree. Keys need a scope that covers it, such as `tools/**`."),
    field("Description", description, "Agents read this."),
    field(
      "Credential",
      login,
      !isNew && own && "Changing its server, credential or config ends the accounts that were connected.",
    ),
    toolsField,
    moreOptions(
      Boolean(more.value || virtualize.value),
      field("More of its config", more, "Such as `headers`, `authHeader`, `timeout`, `rateLimit` or `export`."),
      field("Changes to its tools", virtualize, "`hide`, `rename`, `prefix` and `describe`."),
    ),
  );
}

/** The stored secrets as options of a select. The one in use is among them, even if it cannot be listed. */
export async function secretOptions(inUse) {
  const stored = (await listIfAllowed("secret")).map(({ name }) => name);
  return [...new Set([...stored, inUse])].filter(Boolean).map((name) => [name, `The secret ${name}`]);
}

const jsonArea = (value, attributes) =>
  h("textarea.grows.mono", { rows: 2, spellcheck: "false", ...attributes, value: JSON.stringify(value, null, 2) });

function read({ value }, label, type) {
  if (!value.trim()) return undefined;
  let parsed;
  try {
    parsed = parse(value);
  } catch (error) {
    throw new Error(`“${label}” is not JSON: ${error.message}`);
  }
  if (typeOf(parsed) !== type) throw new Error(`“${label}” must be a JSON ${type}.`);
  return parsed;
}
