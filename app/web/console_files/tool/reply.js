// What came of a call: the upstream's reply, a dry run's request, or a refusal.

import { h } from "../core/dom.js";
import { duration, size } from "../core/format.js";
import { parse, pretty } from "../core/json.js";
import { codeBlock, download, jsonBlock } from "../parts/code.js";
import { button } from "../parts/controls.js";
import { badge, errorNotice, facts, mockBadge } from "../parts/widgets.js";

const PASSED_HEADERS = ["link", "location", "etag", "retry-after"];
const NOT_CALLABLE = "This key may not call this tool, or the tool has just been removed.";

export async function replyView(response, milliseconds, isDryRun) {
  const text = await response.text();
  const value = parse(text);
  const { headers, ok } = response;
  const status = headers.get("x-upstream-status");
  if (ok && isDryRun) return dryRunView(value);

  const isMock = headers.has("x-specbridge-mock");
  const passed = PASSED_HEADERS.filter((name) => headers.has(name)).map((name) => [name, headers.get(name)]);
  const message = !ok && (response.status === 404 && !status ? NOT_CALLABLE : value.message);
  return [
    h(
      "p.details",
      {},
      badge(status ? `HTTP ${status}` : value.code, ok ? "good" : "bad"),
      isMock && mockBadge(),
      duration(milliseconds),
      ok && ` · ${size(new Blob([text]).size)}`,
    ),
    isMock && h("p.hint", {}, "Made from the document. Nothing was sent to the API."),
    passed.length > 0 && facts(passed),
    ok ? bodyView(value) : [errorNotice({ ...value, message }), value.upstream && bodyView(value.upstream.body)],
  ];
}

function dryRunView({ method, url, headers, body }) {
  const head = [`${method} ${url}`, ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`)];
  const tail = body === undefined ? [] : ["", typeof body === "string" ? body : pretty(body)];
  return [
    h("p.details", {}, badge("Dry run", "info"), "This request would go out. Nothing was sent."),
    codeBlock([...head, ...tail].join("\n"), "Request"),
  ];
}

function bodyView(body) {
  if (body === "") return h("p.hint", {}, "The reply has no body.");
  if (typeof body === "string") return codeBlock(body, "Reply body");
  const isBinary = Object.keys(body ?? {}).join() === "contentType,base64";
  const save = () => download(new Blob([Uint8Array.from(atob(body.base64), (byte) => byte.charCodeAt(0))]), "reply");
  return [jsonBlock(body, "Reply body"), isBinary && button("Save as a file", save, "more")];
}
