// Editors of a single value. Each is `{ element, read }`, where `read()` gives undefined for "left out".

import { h } from "../core/dom.js";
import { size } from "../core/format.js";
import { parse, pretty } from "../core/json.js";
import { input, select } from "../parts/controls.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function placeholder(flat) {
  if ("default" in flat) return `default: ${asText(flat.default)}`;
  return flat.examples?.length ? `e.g. ${asText(flat.examples[0])}` : flat.format;
}

export function choiceEditor(choices, value, label) {
  const options = choices.map((choice, at) => [String(at), asText(choice) || '""']);
  const chosen = choices.findIndex((choice) => JSON.stringify(choice) === JSON.stringify(value));
  const element = select([["", "—"], ...options], { "aria-label": label, value: chosen < 0 ? "" : String(chosen) });
  return { element, read: () => (element.value ? choices[element.value] : undefined) };
}

/** A text area, since a one-line input would drop the line breaks in what is pasted. */
export function textEditor(flat, value, label) {
  const element = h("textarea.grows", {
    rows: 1,
    "aria-label": label,
    placeholder: placeholder(flat),
    spellcheck: "false",
    value,
  });
  return { element, read: () => element.value || undefined };
}

/** Sends the digits as typed. A number input would round those beyond a double's. */
export function numberEditor(flat, value, label) {
  const element = input({ "aria-label": label, placeholder: placeholder(flat), value: JSON.stringify(value) });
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

export function fileEditor(value, label) {
  let isReading = false;
  const note = h("p.hint", {});
  const chooser = h("input", { type: "file", "aria-label": label, onchange: load });

  function hold(base64) {
    value = base64;
    note.textContent = value ? `${size(value.length)} of base64 will be sent.` : "";
  }
  function load() {
    const [file] = chooser.files;
    if (!file) return hold(undefined);
    const reader = new FileReader();
    isReading = true;
    reader.onloadend = () => {
      isReading = false;
      hold(reader.result?.split(",").at(-1));
    };
    reader.readAsDataURL(file);
  }

  hold(value);
  const read = () => (isReading ? refuse(chooser, `\`${label}\` is still being read. Try again in a moment.`) : value);
  return { element: h("div", {}, chooser, note), read };
}

function refuse(element, message) {
  element.focus();
  throw new Error(message);
}
