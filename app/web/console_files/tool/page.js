// One tool: as a person reads it or as an agent does, beside the form that calls it.

import { href } from "../core/address.js";
import { JSON_TYPE, catalog, demand, help } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { size } from "../core/format.js";
import { parse } from "../core/json.js";
import { rightsAt } from "../core/session.js";
import { codeBlock, jsonBlock } from "../parts/code.js";
import { button, later, switcher } from "../parts/controls.js";
import { markdown } from "../parts/markdown.js";
import { badge, card, methodBadge, mockBadge, notice, pageHead } from "../parts/widgets.js";
import { customizeView } from "./customize.js";
import { schemaTree } from "./schema-tree.js";
import { destinationOf, tryPanel } from "./try.js";

const LONGEST_TITLE = 80;
export const EFFECTS = { read: ["Reads", "info"], write: ["Writes", "warn"], destructive: ["Destructive", "bad"] };
const VIEWS = { person: "Reference", agent: "What the agent sees" };
const FORMATS = { markdown: "Markdown", dsl: "DSL", json: "JSON", inspect: "inspect" };
const MEDIA_TYPES = { markdown: "text/markdown", dsl: "text/plain", json: JSON_TYPE };

/** A mounted tool is given its `toolPath` and `crumbs`. An endpoint's are in its address. */
export async function toolPage(route, { toolPath = `/${route.path.join("/")}`, crumbs } = {}) {
  const [page, rights] = await Promise.all([help(toolPath), rightsAt(toolPath)]);
  const [tool] = page.cmds;
  const [method, ...path] = (tool.endpoint ?? `${page.node.kind.toUpperCase()} ${tool.path}`).split(" ");
  const parents =
    crumbs ??
    route.path.slice(0, -1).map((name, at) => [at ? name : "APIs", href(route.path.slice(0, at + 1).join("/"))]);
  const views = {
    person: () => reference(page),
    agent: () => agentView(tool, route),
    admin: () => later(() => customizeView(tool, route)),
  };
  const panel = rights.call
    ? tryPanel(tool, await destinationOf(toolPath))
    : card("Try it", h("p.hint", {}, "You may read this tool, and may not call it."));
  function goToPanel() {
    panel.scrollIntoView();
    panel.querySelector("button").focus({ preventScroll: true });
  }
  return [
    pageHead({
      crumbs: parents,
      title: titleOf(page),
      details: [
        methodBadge(method),
        h("span.mono.name", {}, path.join(" ")),
        badge(...EFFECTS[tool.effect]),
        !rights.call && tool.mock && mockBadge(),
      ],
      actions: rights.call && button("Try it", goToPanel, "primary to-try"),
    }),
    h(
      "div.tool",
      {},
      switched(
        route,
        "view",
        { ...VIEWS, ...(rights.write && { admin: "Customize" }) },
        (name) => views[name](),
        "tabs",
      ),
      panel,
    ),
  ];
}

/** A document without summaries gives the opening of a description, of which a heading takes the first words. */
function titleOf({ node: { description }, cmds: [tool] }) {
  if (description.length <= LONGEST_TITLE) return description || tool.name;
  const opening = description.slice(0, LONGEST_TITLE + 1);
  return opening.match(/^(.{15,}?)[.。](?:\s|(?<=。))/)?.[1] ?? `${opening.slice(0, -1).replace(/[\s,;:]+\S*$/, "")}…`;
}

/** A switch and the view that it chooses. The address remembers the choice, under `name`. */
function switched(route, name, labels, render, style) {
  const chosen = Object.hasOwn(labels, route.query[name]) ? route.query[name] : Object.keys(labels)[0];
  const outlet = h("div.stack", {}, render(chosen));
  function onChoose(choice) {
    route.remember({ [name]: choice });
    fill(outlet, render(choice));
  }
  return h("div.stack", {}, switcher(name, labels, chosen, onChoose, style), outlet);
}

function reference(page) {
  const {
    note,
    cmds: [tool],
  } = page;
  const readPart = async (part) => (await catalog("inspect", { toolPath: tool.path, part })).value;
  const section = (title, content) => h("section.stack.tight", { "aria-label": title }, h("h2", {}, title), content);
  const description = markdown(tool.h);
  while (description.firstChild?.textContent === titleOf(page)) description.firstChild.remove();
  const hasArguments = Object.keys(tool.inputSchema.properties ?? {}).length > 0;
  return [
    description,
    note && notice("info", h("p.lines", {}, note)),
    tool.prerequisites &&
      section("Where its arguments come from", h("div.list", {}, tool.prerequisites.map(prerequisite))),
    section("Arguments", hasArguments ? schemaTree(tool.inputSchema, readPart) : h("p.hint", {}, "It takes none.")),
    section(
      "Reply",
      tool.outputSchema ? schemaTree(tool.outputSchema, readPart, "response") : h("p.hint", {}, "It is not described."),
    ),
  ];
}

function prerequisite({ argument, endpoint, toolPath, field }) {
  const [method, ...path] = endpoint.split(" ");
  return h(
    "a.row",
    { href: href(toolPath) },
    methodBadge(method),
    h(
      "div",
      {},
      h("p.mono", {}, path.join(" ")),
      h("p.hint", {}, "gives ", h("code", {}, argument), field && [" in its reply's ", h("code", {}, field)]),
    ),
  );
}

function agentView(tool, route) {
  async function load(format) {
    const isInspect = format === "inspect";
    const response = await (isInspect
      ? demand("POST", "/catalog/inspect", { body: { toolPath: tool.path } })
      : demand("GET", `${tool.path}/~help`, { accept: MEDIA_TYPES[format] }));
    const text = await response.text();
    const asked = isInspect
      ? "The catalog's inspect, as over MCP"
      : `GET ${tool.path}/~help, as ${MEDIA_TYPES[format]}`;
    const isJson = isInspect || format === "json";
    return h(
      "div.stack.tight",
      {},
      h("p.hint", {}, `${asked} · ${size(new Blob([text]).size)}${isJson ? ", indented here" : ""}`),
      isJson ? jsonBlock(parse(text), "Agent's view") : codeBlock(text, "Agent's view"),
    );
  }
  return switched(route, "format", FORMATS, (format) => later(() => load(format)));
}
