// Creates or changes a key, and shows the MCP configuration that uses a new one.

import { SERVICE } from "../core/address.js";
import { post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { isSame, pretty } from "../core/json.js";
import { codeBlock, copy, jsonBlock } from "../parts/code.js";
import { button, field, input, moreOptions, select, switcher, toast } from "../parts/controls.js";
import { openDialog } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { notice, withCode } from "../parts/widgets.js";
import { accessField, scopeFor, scopesAbove } from "./scopes.js";

const DAY_MS = 86_400_000;
const TRANSPORTS = { http: "HTTP", stdio: "stdio" };
const LIFETIMES = [
  ["", "Never"],
  ["1", "In a day"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["chosen", "At a time…"],
];

export const mcpPath = (set) => `/~mcp${set ? `?set=${encodeURIComponent(set)}` : ""}`;

/** With a tool set, the key begins with what its patterns are below. */
export async function newKeyDialog(domain, onCreated, set) {
  const scopes = (set ? scopesAbove(set.tools) : [scopeFor(domain)]).map((scope) => ({ ...scope, effects: ["read"] }));
  const { content, read } = await keyFields({ scopes });
  async function create() {
    showKey((await post("/system/sk/write", read())).secret, set?.name);
    onCreated?.();
  }
  formDialog("New key", "Create key", create, content);
}

export async function editKeyDialog(key, onSaved) {
  const { content, read } = await keyFields(key);
  const before = read();
  async function save() {
    const changes = Object.entries(read()).filter(([name, value]) => !isSame(value, before[name]));
    const expect = Object.fromEntries(changes.map(([name]) => [name, key[name] ?? null]));
    try {
      await post("/system/sk/update", { id: key.id, patch: Object.fromEntries(changes), expect });
      toast("Key saved");
    } finally {
      await onSaved();
    }
  }
  formDialog(`Edit ${key.owner}`, "Save key", save, content);
}

async function keyFields(key) {
  const owner = input({
    name: "owner",
    value: key.owner,
    required: true,
    pattern: ".*\\S.*",
    title: "Name who holds the key",
    maxlength: 200,
    placeholder: "agent:support",
  });
  const description = input({ name: "description", value: key.description });
  const rateLimit = input({ name: "rateLimit", value: key.rateLimit, placeholder: "None" });
  const expiry = expiryEditor(key.expiresAt);
  const scopes = await accessField(key.scopes);
  return {
    content: [
      field("Name", owner, "Who will hold it. Its calls are recorded under this name."),
      scopes.element,
      expiry.element,
      moreOptions(
        Boolean(key.description || key.rateLimit),
        field("Description", description),
        field("Rate limit", rateLimit, "Calls to APIs, such as `60/minute`."),
      ),
    ],
    read: () => ({
      owner: owner.value.trim(),
      scopes: scopes.read(),
      expiresAt: expiry.read(),
      description: description.value.trim() || null,
      rateLimit: rateLimit.value.trim() || null,
    }),
  };
}

function expiryEditor(stored) {
  const kept = stored ? [["kept", new Date(stored).toLocaleString()]] : [];
  const lifetime = select([...kept, ...LIFETIMES], { onchange: show });
  const moment = input({ type: "datetime-local", required: true });
  const timeField = field("Time", moment);
  function show() {
    timeField.hidden = moment.disabled = lifetime.value !== "chosen";
  }
  function read() {
    if (lifetime.value === "kept") return stored;
    if (lifetime.value !== "chosen") return lifetime.value ? new Date(Date.now() + lifetime.value * DAY_MS) : null;
    if (new Date(moment.value) < Date.now()) throw new Error("That time has passed. To stop a key now, disable it.");
    return new Date(moment.value);
  }
  show();
  return { element: h("div.pair", {}, field("Expires", lifetime), timeField), read };
}

export function showKey(secret, set) {
  const outlet = h("div.stack.tight", {});
  let configuration;
  function show(transport) {
    const { hint, server } = connections(secret, set)[transport];
    configuration = { mcpServers: { specbridge: server } };
    fill(outlet, h("p.hint", {}, withCode(hint)), jsonBlock(configuration, "MCP configuration"));
  }
  show("http");
  const dialog = openDialog(
    "Your new key",
    notice("warn", "Copy it now. It is not shown again."),
    codeBlock(secret, "Key"),
    h("div.spread", {}, h("h3", {}, "MCP configuration"), switcher("Transport", TRANSPORTS, "http", show)),
    outlet,
    h(
      "div.actions.end",
      {},
      button("Done", () => dialog.close()),
      button("Copy configuration", () => copy(pretty(configuration)), "primary"),
    ),
  );
  dialog.classList.add("stays");
}

const connections = (secret, set) => ({
  http: {
    hint: "For Claude Code's `.mcp.json`, Cursor's `mcp.json`, and any client that takes a URL.",
    server: { type: "http", url: SERVICE + mcpPath(set), headers: { Authorization: `Bearer ${secret}` } },
  },
  stdio: {
    hint:
      "For Claude Desktop, and any client that runs a command. " +
      "If `specbridge` is not on the client's PATH, give its whole path, such as `/path/to/.venv/bin/specbridge`.",
    server: {
      command: "specbridge",
      args: ["mcp", ...(set ? ["--set", set] : [])],
      env: { SPECBRIDGE_URL: SERVICE, SPECBRIDGE_KEY: secret },
    },
  },
});
