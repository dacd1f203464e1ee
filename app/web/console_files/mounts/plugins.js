// The registered plugins, whose exports can be mounted.

import { listAll, optional, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can } from "../core/session.js";
import { codeBlock } from "../parts/code.js";
import { button, field, input, select, toast } from "../parts/controls.js";
import { confirmed, openDialog } from "../parts/dialogs.js";
import { formDialog } from "../parts/forms.js";
import { table } from "../parts/lists.js";
import { badge, empty, notice } from "../parts/widgets.js";
import { mountDialog, secretOptions } from "./dialog.js";

const KIND_OF_PROFILE = { "tools/v1": "tool", "context/v1": "context" };
const NEW_PLUGIN = { healthPath: "/healthz", enabled: true, auth: {} };

export async function pluginsTab(route) {
  const plugins = await listAll("/system/plugin/list");
  const cells = (plugin) => [
    [h("p.name.mono", {}, plugin.id), h("p.hint.mono", {}, plugin.endpoint), !plugin.enabled && badge("Off", "warn")],
    h(
      "div.stack.tight",
      {},
      plugin.exports.map((each) => exportLine(plugin, each, route)),
    ),
    h(
      "div.actions.end",
      {},
      can("plugin/health") && button("Check", () => check(plugin), "small"),
      can("plugin/update") && button("Edit", () => pluginDialog(route, plugin), "small"),
      can("plugin/delete") && button("Delete", () => remove(plugin, route), "small danger"),
    ),
  ];
  return plugins.length
    ? table(["Plugin", "Exports", ""], plugins, cells)
    : empty("No plugins yet", "Register a server that speaks `plugin/v2`, and its exports can be mounted.");
}

function exportLine(plugin, { id, profile, description }, route) {
  const start = {
    kind: KIND_OF_PROFILE[profile],
    description: typeof description === "string" ? description : undefined,
    config: { provider: plugin.id, export: id },
  };
  const mount = can("registry/write") && button("Mount", () => mountDialog(route, start), "small");
  return h("div.details", {}, h("code", {}, id), h("span", {}, profile), mount);
}

async function check({ id }) {
  const { healthy, message } = await post("/system/plugin/health", { id });
  toast(healthy ? `\`${id}\` is healthy` : message, healthy ? "good" : "bad");
}

async function remove({ id }, route) {
  if (!(await confirmed(`Delete ${id}?`, "Delete", "Its mounts stay, and fail until it is registered again."))) return;
  await post("/system/plugin/delete", { id }).finally(route.reload);
  toast("Plugin deleted");
}

export async function pluginDialog(route, given = NEW_PLUGIN) {
  const isNew = given === NEW_PLUGIN;
  const secrets = await secretOptions(given.auth.secretRef);
  const id = input({ name: "id", required: true, maxlength: 128, value: given.id, readonly: !isNew });
  const endpoint = input({ name: "endpoint", required: true, value: given.endpoint });
  const healthPath = input({ name: "healthPath", required: true, value: given.healthPath });
  const token = select([["", "One that Specbridge makes"], ...secrets], { value: given.auth.secretRef ?? "" });
  const enabled = h("input", { type: "checkbox", checked: given.enabled });

  async function save() {
    const named = { id: id.value.trim() };
    const fields = {
      endpoint: endpoint.value.trim(),
      healthPath: healthPath.value.trim(),
      auth: token.value ? { kind: "bearer", secretRef: token.value } : { kind: "platform-token" },
      enabled: enabled.checked,
    };
    if (isNew && can("plugin/get") && (await optional(post("/system/plugin/get", named)))) {
      throw new Error(`There is a plugin \`${named.id}\` already. Choose another id, or edit that one.`);
    }
    // Only what was changed here, so that another tab's change to the rest stays.
    const isChanged = ([name, value]) =>
      name === "auth" ? value.secretRef !== (given.auth.secretRef ?? undefined) : value !== given[name];
    const patch = Object.fromEntries(Object.entries(fields).filter(isChanged));
    const { pluginToken } = await (isNew
      ? post("/system/plugin/write", { ...named, ...fields, protocolVersion: "plugin/v2" })
      : post("/system/plugin/update", { ...named, patch }));
    if (pluginToken) showToken(pluginToken);
    else toast("Plugin saved");
    await route.reload();
  }

  formDialog(
    isNew ? "Register a plugin" : `Edit ${given.id}`,
    isNew ? "Register" : "Save plugin",
    save,
    field("Id", id, "Mounts name it by this."),
    field("URL", endpoint, "It must be running now, to be asked for its exports."),
    field("Health path", healthPath, 'Below that URL. It must answer `{"healthy": true}`.'),
    field("Token", token, "Specbridge sends it with every call."),
    field("Its mounts may be called", enabled),
  );
}

function showToken(token) {
  const dialog = openDialog(
    "The plugin's token",
    notice("warn", "Copy it into the plugin's settings now. It is not shown again."),
    codeBlock(token, "Token"),
    h(
      "div.actions.end",
      {},
      button("Done", () => dialog.close()),
    ),
  );
  dialog.classList.add("stays");
}
