// What came of a call: the upstream's reply, a dry run's request, or a refusal.

import { href } from "../core/address.js";
import { errorIn } from "../core/api.js";
import { h } from "../core/dom.js";
import { base64Size, duration, size } from "../core/format.js";
import { parse, pretty } from "../core/json.js";
import { codeBlock, download, jsonBlock } from "../parts/code.js";
import { button } from "../parts/controls.js";
import { isPreviewable, preview, storedFile } from "../parts/files.js";
import { icon } from "../parts/icons.js";
import { badge, errorNotice, facts, mockBadge, notice } from "../parts/widgets.js";

const PASSED_HEADERS = ["link", "location", "etag", "retry-after"];
const NOT_CALLABLE = "You may not call this tool, or the tool has just been removed.";
/** Where a type's extension is not the last word of its name. */
const EXTENSIONS = { "octet-stream": "bin", jpeg: "jpg", mpeg: "mp3", gzip: "gz", msword: "doc", "ms-excel": "xls" };
const OFFICE_EXTENSIONS = { document: "docx", sheet: "xlsx", presentation: "pptx" };

/** `sent` are the arguments, and `repeat(fields)` sends them again with these control fields. */
export async function replyView(tool, response, milliseconds, isDryRun, sent = {}, repeat) {
  const { headers, ok } = response;
  const text = ok && (await response.text());
  const value = ok ? parse(text) : await errorIn(response);
  const status = headers.get("x-upstream-status");
  if (ok && isDryRun) return dryRunView(value);

  const isMock = headers.has("x-specbridge-mock");
  const remark = headers.get("x-specbridge-notice");
  const next = headers.get("x-specbridge-next");
  const file = ok && sent["~save"] && value?.fileRef;
  const passed = PASSED_HEADERS.filter((name) => headers.has(name)).map((name) => [name, headers.get(name)]);
  const message = !ok && (value.reason === "absent_or_hidden" ? NOT_CALLABLE : value.message);
  return [
    h(
      "p.details",
      {},
      badge(status ? `HTTP ${status}` : (value.code ?? "Failed"), ok ? "good" : "bad"),
      isMock && mockBadge(),
      duration(milliseconds),
      ok && ` · ${size(file ? file.size : bytesIn(value, text))}`,
    ),
    isMock && h("p.hint", {}, "Made from the document. Nothing was sent to the API."),
    remark && notice("warn", remark),
    headers.get("x-tb-delivery") === "mailbox" &&
      notice("info", h("a", { href: href(`operations/${value.operationId}`) }, "Follow the queued call")),
    passed.length > 0 && facts(passed),
    next &&
      h(
        "div.actions",
        {},
        button("Go on from here", () => repeat({ "~next": next }), "small"),
      ),
    ok
      ? file
        ? storedFile(file)
        : bodyView(value, tool)
      : [errorNotice({ ...value, message }), value.upstream && bodyView(value.upstream.body, tool)],
    !ok && repeat && h("div.actions", {}, retryButton(value, repeat)),
  ];
}

/** For a call that waits for something which is done on another page. */
function retryButton({ reason, approval }, repeat) {
  if (approval) return button("Send with the approval", () => repeat({ "~approval": approval.id }), "small");
  return reason === "not_connected" && button("Send again", () => repeat({}), "small");
}

const isBinary = (body) => Object.keys(body ?? {}).join() === "contentType,base64" && typeof body.base64 === "string";

/** Of the body itself, and not of the JSON that wraps text and bytes. */
const bytesIn = (body, json) =>
  isBinary(body) ? base64Size(body.base64) : new Blob([typeof body === "string" ? body : json]).size;

/** A dry run's request. With `whole`, a body that is not text is given in base64. */
export function requestText({ method, url, headers = {}, body }, { whole = false } = {}) {
  const head = [`${method} ${url}`, ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`)];
  const shown = isBinary(body) && !whole ? `(${size(bytesIn(body))} that are not text)` : body;
  const tail = body === undefined ? [] : ["", typeof shown === "string" ? shown : pretty(shown)];
  return [...head, ...tail].join("\n");
}

function dryRunView(request) {
  const fate = `${request.mock ? "Without mock mode, this" : "This"} request would go out. Nothing was sent.`;
  return [h("p.details", {}, badge("Dry run", "info"), fate), codeBlock(requestText(request), "Request")];
}

function bodyView(body, { name }) {
  if (body === "") return h("p.hint", {}, "The reply has no body.");
  if (typeof body === "string") return codeBlock(body, "Reply body", { file: `${name}.txt` });
  if (!isBinary(body)) return jsonBlock(body, "Reply body", `${name}.json`);
  const file = `${name}.${extensionFor(body.contentType)}`;
  const bytes = () => Uint8Array.from(atob(body.base64), (byte) => byte.charCodeAt(0));
  const save = () => download(new Blob([bytes()], { type: body.contentType }), file);
  return notice(
    "info",
    h("p", {}, "The reply is a file of type ", h("code", {}, body.contentType)),
    button([icon("download"), "Save as a file"], save, "small"),
    isPreviewable(body.contentType) && preview(new Blob([bytes()], { type: body.contentType }), file),
  );
}

function extensionFor(contentType) {
  const [subtype] = contentType.toLowerCase().split("/").at(-1).split(/[;+]/);
  const word = subtype.trim().split(".").at(-1).replace(/^x-/, "");
  if (subtype.includes("officedocument")) return OFFICE_EXTENSIONS[word] ?? "bin";
  return Object.hasOwn(EXTENSIONS, word) ? EXTENSIONS[word] : /^[a-z0-9]{1,5}$/.test(word) ? word : "bin";
}
