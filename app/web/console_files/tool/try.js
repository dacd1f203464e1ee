// Calls a tool: from a form or from JSON, for real or as a dry run.

import { SERVICE, urlPath } from "../core/address.js";
import { JSON_TYPE, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { shellQuote } from "../core/format.js";
import { typeOf } from "../core/json.js";
import { copy } from "../parts/code.js";
import { button, switcher } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { errorNotice } from "../parts/widgets.js";
import { replyView } from "./reply.js";
import { schemaForm } from "./schema-form.js";
import { jsonEditor } from "./value-editors.js";

const MODES = { form: "Form", json: "JSON" };

export function tryPanel(tool) {
  const fields = h("div", {});
  const result = h("div.stack.tight.result", { role: "region", "aria-label": "Result", "aria-live": "polite" });
  let editor, latestCall;

  function edit(mode, value) {
    editor = mode === "form" ? schemaForm(tool.inputSchema, value) : jsonEditor(value, "Arguments");
    fill(fields, editor.element);
  }

  /** Null, with the reason shown, if they cannot be sent. */
  function readArguments() {
    try {
      const value = editor.read() ?? {};
      if (typeOf(value) !== "object") throw new Error("The arguments must be a JSON object.");
      return value;
    } catch (error) {
      fill(result, errorNotice(error));
      return null;
    }
  }

  function switchMode(mode) {
    const value = readArguments();
    if (value) edit(mode, value);
    return Boolean(value);
  }

  async function call(controls) {
    const given = readArguments();
    const body = { ...given, ...controls };
    const isDryRun = body["~dry_run"] === true;
    if (!given || (tool.confirm && !isDryRun && !(await confirmCall(tool)))) return;
    const thisCall = (latestCall = Symbol());
    const started = performance.now();
    result.ariaBusy = "true";
    const view = await send("POST", tool.path, { body })
      .then((response) => replyView(response, performance.now() - started, isDryRun))
      .catch(errorNotice);
    if (thisCall !== latestCall) return;
    fill(result, view).ariaBusy = "false";
    result.scrollIntoView({ block: "nearest" });
  }

  async function copyCurl() {
    const given = readArguments();
    if (given) await copy(curl(tool.path, given));
  }

  const sender = button("Send", () => call(), tool.confirm ? "destroy" : "primary");
  sender.title = "Ctrl+Enter";
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && sender.click();
  edit("form", tool.example ?? {});
  return h(
    "section.card.try",
    { "aria-label": "Try it", onkeydown },
    h("div.spread", {}, h("h2", {}, "Try it"), switcher("Edit as", MODES, "form", switchMode)),
    fields,
    h(
      "div.actions",
      {},
      sender,
      button("Dry run", () => call({ "~dry_run": true })),
      button("Copy as curl", copyCurl),
    ),
    result,
  );
}

function confirmCall({ endpoint, mock }) {
  const reach = mock ? "Mock mode is on, so nothing will be sent." : "It goes to the real API, and may not be undone.";
  return confirmed("Send a destructive call?", `\`${endpoint}\` is destructive. ${reach}`, "Send");
}

const curl = (path, body) =>
  [
    `curl ${shellQuote(SERVICE + urlPath(path))}`,
    '-H "Authorization: Bearer $SPECBRIDGE_KEY"',
    `-H 'Accept: ${JSON_TYPE}'`,
    `-H 'Content-Type: ${JSON_TYPE}'`,
    `--data-raw ${shellQuote(JSON.stringify(body))}`,
  ].join(" \\\n  ");
