// Calls a tool: from a form or from JSON, for real or as a dry run.

import { catalog, help, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { isSame, typeOf } from "../core/json.js";
import { draft } from "../core/memory.js";
import { copy } from "../parts/code.js";
import { button, switcher } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { errorNotice, mockBadge } from "../parts/widgets.js";
import { curl } from "./curl.js";
import { mannerChoice } from "./manner.js";
import { replyView } from "./reply.js";
import { schemaForm } from "./schema-form.js";
import { EVENTS, newStopper, showStream } from "./stream.js";
import { jsonEditor } from "./value-editors.js";

const MODES = { form: "Form", json: "JSON" };

/** Where a tool's calls go now: `{ mock, baseUrl }`. */
export async function destinationOf(toolPath) {
  const { mock = false, baseUrl } = await catalog("inspect", { toolPath });
  return { mock, baseUrl };
}

/** For `~expect`, so that the service refuses a call that would go anywhere else. */
export const expecting = ({ mock, baseUrl }) =>
  mock ? { mock } : { mock, origin: baseUrl && new URL(baseUrl).origin };

/** One panel for each tool outlasts its page, with what was entered and what came back or is still to come. */
export function tryPanel(tool, destination) {
  const panel = draft(`tool ${tool.endpointId ?? tool.path}`, newPanel);
  panel.update(tool, destination);
  return panel.element;
}

function newPanel() {
  const region = (label) => h("div.stack.tight.result", { role: "region", "aria-label": label, "aria-live": "polite" });
  const [fields, where, fault] = [h("div", {}), h("p.details", {}), h("div", {})];
  const [dryRun, result] = [region("Dry run"), region("Result")];
  let tool, destination, editor;
  let mode = "form";
  const manner = mannerChoice();

  function update(newTool, newDestination) {
    const isSameForm = isSame(tool?.inputSchema, newTool.inputSchema);
    tool = newTool;
    showDestination(newDestination);
    manner.suit(tool, !editor);
    sender.className = `button ${tool.confirm ? "destroy" : "primary"}`;
    if (!editor) edit({});
    else if (!isSameForm) withArguments(edit);
  }

  function showDestination(given) {
    const { mock, baseUrl } = (destination = given);
    if (mock) fill(where, mockBadge(), "Answered from the document. Nothing is sent.");
    else if (baseUrl) fill(where, "Goes to", h("code", {}, baseUrl));
    else fill(where, tool.endpoint && "There is no server to send it to.");
    filler.hidden = !Object.keys(tool.example ?? {}).length || !(mock || tool.effect === "read");
  }

  function edit(value) {
    editor = mode === "form" ? schemaForm(tool.inputSchema, value, tool.example) : jsonEditor(value, "Arguments");
    fill(fields, editor.element);
  }

  /** False, with the reason shown, if they cannot be read. */
  function withArguments(use) {
    let value;
    try {
      value = editor.read() ?? {};
      if (typeOf(value) !== "object") throw new Error("The arguments must be a JSON object.");
    } catch (error) {
      fill(fault, errorNotice(error));
      return false;
    }
    fill(fault);
    return use(value);
  }

  function switchMode(chosen) {
    return withArguments((value) => {
      mode = chosen;
      edit(value);
    });
  }

  async function call(given) {
    if (given["~dry_run"] === true) return exchange(given, dryRun);
    if (tool.confirm) {
      showDestination(await destinationOf(tool.path));
      if (!(await confirmCall(tool, destination))) return;
    }
    fill(dryRun);
    const expected = { ...expecting(destination), effect: tool.effect, ...given["~expect"] };
    const body = { ...manner.fields(), ...given, "~expect": expected };
    const response = await exchange(body, result, manner.isLive());
    if (response?.status === 409) update((await help(tool.path)).cmds[0], await destinationOf(tool.path));
  }

  async function exchange(body, outlet, isLive) {
    const started = performance.now();
    const stopper = isLive ? newStopper() : undefined;
    let response;
    outlet.ariaBusy = "true";
    try {
      response = await send("POST", tool.path, { body, accept: isLive ? EVENTS : undefined, signal: stopper?.signal });
      if (isLive && response.ok) {
        outlet.ariaBusy = "false";
        await showStream(outlet, response, stopper);
      } else {
        const repeat = (fields) => exchange({ ...body, "~approval": undefined, ...fields }, outlet, isLive);
        fill(outlet, await replyView(tool, response, performance.now() - started, outlet === dryRun, body, repeat));
      }
    } catch (error) {
      const mayHaveActed = outlet === result && tool.effect !== "read" && !destination.mock;
      const warning = mayHaveActed ? " The call may have been made: look before you repeat it." : "";
      const cause = stopper?.signal.aborted ? "Stopped, since another stream was started." : error.message;
      fill(outlet, errorNotice({ message: cause + warning }));
    }
    outlet.ariaBusy = "false";
    outlet.scrollIntoView({ block: "nearest" });
    return response;
  }

  /** Enter sends a read, and leads to the button for anything else. Shift+Enter is a line break. */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    const isForced = event.ctrlKey || event.metaKey;
    if (!isForced && !event.target.matches("input[type=text], textarea:not(.mono)")) return;
    event.preventDefault();
    if (isForced || tool.effect === "read") sender.click();
    else sender.focus();
  }

  const action = (label, use, style) => button(label, () => withArguments(use), style);
  function copyCurl(given) {
    const body = { ...(destination.mock && { "~expect": { mock: true } }), ...manner.fields(), ...given };
    return copy(curl(tool.path, body, manner.isLive()));
  }
  const sender = Object.assign(action("Send", call), { title: "Ctrl+Enter" });
  const filler = action("Fill in an example", (given) => edit(overlaid(tool.example, given)), "small adder");
  const element = h(
    "section.card",
    { "aria-label": "Try it", onkeydown },
    h("div.spread", {}, h("h2", {}, "Try it"), switcher("Edit as", MODES, mode, switchMode)),
    fields,
    filler,
    manner.element,
    where,
    h(
      "div.actions",
      {},
      sender,
      action("Dry run", (given) => exchange({ ...given, "~dry_run": true }, dryRun)),
      action("Copy as curl", copyCurl),
    ),
    fault,
    dryRun,
    result,
  );
  return { element, update };
}

/** The example, with whatever was entered over it. */
function overlaid(example, given) {
  if (typeOf(example) !== "object" || typeOf(given) !== "object") return given;
  const merged = Object.entries(given).map(([name, value]) => [name, overlaid(example[name], value)]);
  return { ...example, ...Object.fromEntries(merged) };
}

function confirmCall({ name, endpoint = name }, { mock, baseUrl }) {
  const reach = mock
    ? "Mock mode is on, so nothing will be sent."
    : `It goes to the real API${baseUrl && ` at \`${baseUrl}\``}, and may not be undone.`;
  return confirmed("Send a destructive call?", "Send", `\`${endpoint}\` is destructive. ${reach}`);
}
