// Editors of a single value. Each is `{ element, read }`, where `read()` gives undefined if nothing was entered.

import { fill, h } from "../core/dom.js";
import { base64Size, size } from "../core/format.js";
import { isSame, parse, pretty } from "../core/json.js";
import { iconButton, input, select } from "../parts/controls.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const DATA_URL = /^data:([^;,]*)(?:;name=([^;,]*))?;base64,/;
const MEDIA_TYPE = /^[\w.+-]+\/[\w.+-]+$/;

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Examples are only ever shown. A made-up one that repeats the type says nothing. */
function placeholder(flat, example = flat.examples?.[0]) {
  if ("default" in flat) return `default: ${asText(flat.default)}`;
  return example === undefined || example === "string" ? flat.format : `e.g. ${asText(example)}`;
}

export function choiceEditor(choices, value, label) {
  const options = choices.map((choice, at) => [String(at), asText(choice) || '""']);
  const chosen = choices.findIndex((choice) => isSame(choice, value));
  const element = select([["", "—"], ...options], { "aria-label": label, value: chosen < 0 ? "" : String(chosen) });
  return { element, read: () => (element.value ? choices[element.value] : undefined) };
}

/** The only value that a required field can have. It goes along with the rest, and is no entry in itself. */
export function constantEditor(constant, value, label) {
  const element = input({ "aria-label": label, readonly: true, value: asText(constant) });
  return { element, read: () => value, implied: () => constant };
}

/** With `hasLines`, a text area, which keeps the line breaks in what is pasted. */
export function textEditor(flat, value, label, example, hasLines) {
  const attributes = { "aria-label": label, placeholder: placeholder(flat, example), spellcheck: "false", value };
  const element = hasLines ? h("textarea.grows", { rows: 1, ...attributes }) : input(attributes);
  return { element, read: () => element.value || undefined };
}

/** Sends the digits as typed. A number input would round those beyond a double's. */
export function numberEditor(flat, value, label, example) {
  const element = input({ "aria-label": label, placeholder: placeholder(flat, example), value: JSON.stringify(value) });
  function read() {
    const text = element.value.trim();
    if (text && !NUMBER.test(text)) refuse(element, `\`${label}\` must be a number, such as 42 or 1.5.`);
    return text ? JSON.rawJSON(text) : undefined;
  }
  return { element, read };
}

export function jsonEditor(value, label, hint = "JSON") {
  const element = h("textarea.grows.mono", {
    rows: 2,
    "aria-label": label,
    placeholder: hint,
    spellcheck: "false",
    value: pretty(value),
  });
  function read() {
    try {
      return element.value.trim() ? parse(element.value) : undefined;
    } catch (error) {
      return refuse(element, `\`${label}\` is not valid JSON. ${error.message}`);
    }
  }
  return { element, read };
}

/** Its value is a data URL, which carries the file's name and type to the API. */
export function fileEditor(value, label) {
  let reader;
  const note = h("div.details", {});
  const chooser = h("input", { type: "file", "aria-label": label, onchange: load });

  function hold(given) {
    value = given;
    reader = undefined;
    // Emptied, so that choosing the same file again reads it again.
    chooser.value = "";
    fill(note, value !== undefined && [describe(value), iconButton("close", `Remove ${label}`, () => hold())]);
  }
  function load() {
    const [file] = chooser.files;
    if (!file) return;
    const mine = (reader = new FileReader());
    const head = `data:${MEDIA_TYPE.test(file.type) ? file.type : ""};name=${encodeURIComponent(file.name)};base64,`;
    mine.onloadend = () => {
      if (mine !== reader) return;
      hold(mine.error ? undefined : head + (mine.result.match(/,([^,]*)$/)?.[1] ?? ""));
      if (mine.error) fill(note, `${file.name} could not be read. Choose a file, not a folder.`);
    };
    mine.readAsDataURL(file);
  }

  hold(value);
  const read = () => (reader ? refuse(chooser, `\`${label}\` is still being read. Try again in a moment.`) : value);
  return { element: h("div", {}, chooser, note), read };
}

function describe(value) {
  if (value.startsWith("ref:")) return `The stored ${value.slice("ref:".length)}`;
  const [head = "", type, name] = value.match(DATA_URL) ?? [];
  const shownName = name && new URLSearchParams(`name=${name.replaceAll("+", "%2B")}`).get("name");
  return [shownName, type, size(base64Size(value.slice(head.length)))].filter(Boolean).join(" · ");
}

function refuse(element, message) {
  element.focus();
  throw new Error(message);
}
