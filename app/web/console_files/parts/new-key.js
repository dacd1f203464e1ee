// Creates a scoped key, and shows the MCP configuration that uses it.

import { catalog, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { pretty } from "../core/json.js";
import { codeBlock, copy, jsonBlock } from "./code.js";
import { button, field, form, input, select, submit } from "./controls.js";
import { openDialog } from "./dialogs.js";
import { notice } from "./widgets.js";

const DAY_MS = 86_400_000;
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
  const server = { type: "http", url: `${location.origin}/~mcp`, headers: { Authorization: `Bearer ${secret}` } };
  const configuration = { mcpServers: { specbridge: server } };
  const dialog = openDialog(
    "Your new key",
    notice("warn", "Copy it now. It is not shown again."),
    codeBlock(secret, "Key"),
    h("div", {}, h("h3", {}, "MCP configuration"), h("p.hint", {}, "Paste it into your MCP client's list of servers.")),
    jsonBlock(configuration, "MCP configuration"),
    h(
      "div.actions.end",
      {},
      button("Done", () => dialog.close()),
      button("Copy configuration", () => copy(pretty(configuration)), "primary"),
    ),
  );
}
