// The common part of Markdown, as DOM nodes. It loads nothing, links only to http(s), and shows other markup as text.
// Repetitions are bounded, so that no description can hang the page.

import { h } from "../core/dom.js";
import { later } from "./controls.js";

const MOST_CHARACTERS = 50_000;
const MOST_NESTING = 6;

const FENCE = /^\s*(```|~~~)/;
const HEADING = /^ {0,3}#{1,6} /;
const QUOTE = /^ {0,3}> ?/;
const ALERT = /^\[!(note|tip|important|warning|caution)\]\s*/i;
const ALERT_TONES = { note: "info", tip: "good", important: "mock", warning: "warn", caution: "bad" };
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^ {0,3}\|? ?:?-[-:| ]*$/;

const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /`(?<code>[^`]{1,500})`/,
    /!?\[(?<label>[^[\]]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){0,1000})(?: "[^"]{0,200}")?\)/,
    /<(?<bracketed>https?:\/\/[^\s<>]{1,1000})>/,
    /(?<bare>https?:\/\/[^\s<>()"'`]{0,1000}[\w/])/,
    /\*\*(?<strong>\S.{0,500}?)\*\*/,
    /(?<![\w*])(?<mark>[*_])(?<emphasis>[^\s*_][^*_]{0,300})\k<mark>(?!\w)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gs",
);

// Many documents describe themselves in simple HTML. These tags are read as the Markdown that means the same.
const HTML_AS_MARKDOWN = [
  [/<a href="([^"\s]{0,1000})"[^<>]{0,200}>(.{0,300}?)<\/a>/gis, "[$2]($1)"],
  [/<\/?(?:p|ul|ol|div)>|<br ?\/?>/gi, "\n\n"],
  [/<li>/gi, "\n- "],
  [/<\/li>/gi, ""],
  [/<\/?code>/gi, "`"],
  [/<\/?(?:b|strong)>/gi, "**"],
  [/<\/?(?:i|em)>/gi, "*"],
];
const CODE = /(```[^]*?```|`[^`\n]{1,500}`)/;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " " };

export function markdown(text) {
  const [shown, rest] = [text.slice(0, MOST_CHARACTERS), text.slice(MOST_CHARACTERS)];
  const parts = shown.split(CODE).map((part, at) => (at % 2 ? part : withoutHtml(part)));
  const onclick = ({ target }) => target.replaceWith(markdown(rest));
  const more = rest && h("button.link", { type: "button", onclick }, "Read on");
  return h("div.prose", {}, blocks(parts.join("").split(/\r?\n/), 0), more);
}

/** Text that the service may have cut, which it marks with an ellipsis. `readWhole()` fetches all of it. */
export function cutMarkdown(text, readWhole) {
  const shown = markdown(text);
  const onclick = () => shown.replaceWith(later(async () => markdown(await readWhole())));
  if (text.endsWith("…")) shown.append(h("button.link", { type: "button", onclick }, "Read all"));
  return shown;
}

const withoutHtml = (text) => HTML_AS_MARKDOWN.reduce((result, [tag, mark]) => result.replace(tag, mark), text);

function blocks(lines, depth) {
  if (depth > MOST_NESTING) return lines.join("\n");
  const nodes = [];
  while (lines.length) {
    if (lines[0].trim()) nodes.push(takeBlock(lines, depth));
    else lines.shift();
  }
  return nodes;
}

/** Removes the first block's lines. */
function takeBlock(lines, depth) {
  const [first, second = ""] = lines;
  if (FENCE.test(first)) {
    lines.shift();
    const code = takeWhile(lines, (line) => !FENCE.test(line));
    lines.shift();
    return h("pre", {}, code.join("\n"));
  }
  if (HEADING.test(first)) return h("h3", {}, inline(lines.shift().replace(HEADING, "")));
  if (QUOTE.test(first)) {
    const quoted = takeWhile(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
    const kind = quoted[0].match(ALERT)?.[1].toLowerCase();
    quoted[0] = quoted[0].replace(ALERT, "");
    return h("blockquote", { class: ALERT_TONES[kind] }, kind && h("p.kind", {}, kind), blocks(quoted, depth + 1));
  }
  if (ITEM.test(first)) return takeList(lines, depth);
  if (first.includes("|") && TABLE_RULE.test(second)) return takeTable(lines);
  const continues = (line) => line.trim() && ![FENCE, HEADING, QUOTE, ITEM].some((start) => start.test(line));
  return h("p", {}, inline(takeWhile(lines, continues).join("\n")));
}

function takeList(lines, depth) {
  const start = ITEM.exec(lines[0])[1];
  const items = [];
  while (ITEM.test(lines[0] ?? "")) {
    const indent = " ".repeat(lines[0].search(/\S/) + 2);
    const opening = lines.shift().replace(ITEM, "");
    const rest = takeWhile(lines, (line) => !line.trim() || line.startsWith(indent));
    items.push(h("li", {}, blocks([opening, ...rest.map((line) => line.slice(indent.length))], depth + 1)));
  }
  return h(start ? "ol" : "ul", { start }, items);
}

function takeTable(lines) {
  const [head] = lines.splice(0, 2);
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||\|$/g, "")
      .split(/(?<!\\)\|/);
  const row = (line, tag) =>
    h(
      "tr",
      {},
      cells(line).map((cell) => h(tag, {}, inline(cell.trim()))),
    );
  return h(
    "table",
    {},
    row(head, "th"),
    takeWhile(lines, (line) => line.includes("|")).map((line) => row(line, "td")),
  );
}

function takeWhile(lines, test) {
  const end = lines.findIndex((line) => !test(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function inline(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    nodes.push(plain(text.slice(done, match.index)), span(match.groups));
    done = match.index + match[0].length;
  }
  return [...nodes, plain(text.slice(done))];
}

function span({ escaped, code, label, target, bracketed, bare, strong, emphasis }) {
  const url = bracketed ?? bare;
  if (url) return link(url, url);
  if (target !== undefined) return link(target, label.includes("://") ? label : inline(label || "link"));
  if (strong) return h("strong", {}, inline(strong));
  if (emphasis) return h("em", {}, inline(emphasis));
  return code ? h("code", {}, code) : escaped;
}

const plain = (text) => text.replace(/&#?\w{2,4};/g, (entity) => ENTITIES[entity] ?? entity);

const link = (href, content) =>
  /^https?:\/\//i.test(href) ? h("a", { href, target: "_blank", rel: "noopener noreferrer" }, content) : content;
