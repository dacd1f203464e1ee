// Blocks of code, and getting text out of the page: the clipboard and downloads.

import { h } from "../core/dom.js";
import { pretty } from "../core/json.js";
import { button, iconButton, toast } from "./controls.js";

const SHOWN_CHARACTERS = 100_000;
const JSON_TOKEN = /("(?:[^"\\\n]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/;

export async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // A page served over plain HTTP, other than from localhost, has only the older way.
    const put = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", put, { once: true });
    document.execCommand("copy");
  }
  toast("Copied");
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** `file` names the download of a text that is too long to show. */
export function codeBlock(text, label, { file = `${label}.txt`, paint = (shown) => shown } = {}) {
  const saveAll = () => download(new Blob([text]), file);
  return h(
    "div.code",
    {},
    h("pre", { tabindex: 0, role: "group", "aria-label": label }, paint(text.slice(0, SHOWN_CHARACTERS))),
    iconButton("copy", "Copy", () => copy(text).catch((error) => toast(error.message, "bad"))),
    text.length > SHOWN_CHARACTERS && button("Only the start is shown. Download all of it", saveAll, "more"),
  );
}

export const jsonBlock = (value, label, file = `${label}.json`) =>
  codeBlock(pretty(value), label, { file, paint: highlighted });

const highlighted = (json) =>
  json.split(JSON_TOKEN).map((part, at) => (at % 2 ? h("span", { class: tokenKind(part) }, part) : part));

function tokenKind(token) {
  if (token.endsWith(":")) return "json-name";
  return token.startsWith('"') ? "json-string" : "json-literal";
}
