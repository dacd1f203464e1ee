// Shows a tool's events as they come.

import { fill, h } from "../core/dom.js";
import { count } from "../core/format.js";
import { parse } from "../core/json.js";
import { button } from "../parts/controls.js";
import { badge, errorNotice, mockBadge, notice } from "../parts/widgets.js";

export const EVENTS = "text/event-stream";
const ERROR_EVENT = "specbridge-error";
const MOST_SHOWN = 200;
const LONGEST_EVENT = 5000;

let latest;

/** Stops the stream before. A browser has six connections to a server, and forgotten streams would take them all. */
export function newStopper() {
  latest?.abort();
  return (latest = new AbortController());
}

/** Resolves once the stream has ended, or was stopped through `stopper`. */
export async function showStream(outlet, response, stopper) {
  const { headers } = response;
  const [state, ending, rows] = [h("span", {}, "Listening…"), h("div", {}), h("div.list", { "aria-live": "off" })];
  const stop = button("Stop", () => stopper.abort(), "small");
  const status = badge(`HTTP ${headers.get("x-upstream-status")}`, "good");
  fill(outlet, h("p.details", {}, status, headers.has("x-specbridge-mock") && mockBadge(), state, stop), ending, rows);

  let [seen, fate] = [0, "The API ended the stream"];
  const counted = () => count(seen, "event") + (seen > MOST_SHOWN ? `, the latest ${MOST_SHOWN} shown` : "");
  try {
    for await (const { event, id, data, comment } of eventsIn(response)) {
      if (comment?.startsWith("stopped by")) fate = "The stream reached the service's limit";
      if (event === ERROR_EVENT) {
        fate = "The stream failed";
        fill(ending, errorNotice(parse(data)));
      } else if (data !== undefined) {
        seen += 1;
        const label = [`#${seen}`, event, id && `id ${id}`].filter(Boolean).join(" · ");
        const shown = data.length > LONGEST_EVENT ? `${data.slice(0, LONGEST_EVENT)}…` : data;
        rows.prepend(h("div.row", {}, h("div", {}, h("p.hint", {}, label), h("p.mono.lines", {}, shown))));
        rows.children[MOST_SHOWN]?.remove();
        state.textContent = `Listening: ${counted()}`;
      }
    }
  } catch {
    fate = "Stopped";
    if (!stopper.signal.aborted) fill(ending, notice("bad", "The connection to Specbridge broke."));
  }
  stop.remove();
  state.textContent = `${fate} after ${counted()}`;
}

/** The service writes each field as `name: value` on a line, and a blank line after each event. */
async function* eventsIn(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const fields = {};
      for (const line of block.split("\n")) {
        const [, name, value] = line.match(/^(\w*): ?(.*)$/s);
        fields[name || "comment"] = name in fields ? `${fields[name]}\n${value}` : value;
      }
      yield fields;
    }
  }
}
