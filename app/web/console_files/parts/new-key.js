// Creates a scoped key, and shows the MCP configuration that uses it.

import { SERVICE } from "../core/address.js";
import { catalog, post } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { pretty } from "../core/json.js";
import { codeBlock, copy, jsonBlock } from "./code.js";
import { button, field, form, input, select, submit, switcher } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { notice, withCode } from "./widgets.js";

const DAY_MS = 86_400_000;
const TRANSPORTS = { http: "HTTP", stdio: "stdio" };
const LIFETIMES = [
  ["", "Never"],
  ["1", "In a day"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
];

export async function newKeyDialog(domain, onCreated) {
  const { specs } = await catalog("spec_list");
  // A disabled spec is not listed, and must not fall back to "All APIs".
  const domains = new Set([domain, ...specs.map((spec) => spec.domain)].filter(Boolean));
  const owner = input({ required: true, maxlength: 200, placeholder: "agent:support" });
  const spec = select([["", "All APIs"], ...[...domains].map((name) => [name, name])], { value: domain });
  const readOnly = input({ type: "checkbox", checked: true });
  const days = select(LIFETIMES);

  async function create() {
    const scope = {
      pattern: spec.value ? `apis/${spec.value}/**` : "apis/**",
      actions: ["read", "call"],
      effects: readOnly.checked ? ["read"] : undefined,
    };
    const expiresAt = days.value ? new Date(Date.now() + days.value * DAY_MS) : undefined;
    const { secret } = await post("/system/sk/write", { owner: owner.value, scopes: [scope], expiresAt });
    dialog.close();
    showKey(secret);
    onCreated?.();
  }

  const dialog = openDialog(
    "New key",
    form(
      create,
      field("Name", owner, "Who will hold it. Its calls are recorded under this name."),
      h("div.pair", {}, field("API", spec), field("Expires", days)),
      field("Read-only", readOnly, "It sees and calls only endpoints that read, such as GET."),
      h("div.actions.end", {}, submit("Create key")),
    ),
  );
}

function showKey(secret) {
  const outlet = h("div.stack.tight", {});
  let configuration;
  function show(transport) {
    const { hint, server } = connections(secret)[transport];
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
}

const connections = (secret) => ({
  http: {
    hint: "For Claude Code's `.mcp.json`, Cursor's `mcp.json`, and any client that takes a URL.",
    server: { type: "http", url: `${SERVICE}/~mcp`, headers: { Authorization: `Bearer ${secret}` } },
  },
  stdio: {
    hint:
      "For Claude Desktop, and any client that runs a command. " +
      "If `specbridge` is not on the client's PATH, give its whole path, such as `/path/to/.venv/bin/specbridge`.",
    server: { command: "specbridge", args: ["mcp"], env: { SPECBRIDGE_URL: SERVICE, SPECBRIDGE_KEY: secret } },
  },
});
