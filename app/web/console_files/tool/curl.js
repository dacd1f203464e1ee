// A call as a command for a POSIX shell.

import { SERVICE, urlPath } from "../core/address.js";
import { JSON_TYPE } from "../core/api.js";
import { EVENTS } from "./stream.js";

/** A terminal takes 4 KB in a line, and Linux 128 KB in an argument. */
const LINE = /.{1,1000}/gsu;

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curl(path, body, isLive) {
  const lines = JSON.stringify(body).match(LINE);
  return [
    `curl ${quoted(SERVICE + urlPath(path))}`,
    '-H "Authorization: Bearer $SPECBRIDGE_KEY"',
    isLive ? `--no-buffer -H 'Accept: ${EVENTS}'` : `-H 'Accept: ${JSON_TYPE}'`,
    `-H 'Content-Type: ${JSON_TYPE}'`,
    // `--data` takes the line breaks out again.
    lines.length === 1 ? `--data-raw ${quoted(lines[0])}` : `--data @- <<'JSON'\n${lines.join("\n")}\nJSON\n`,
  ].join(" \\\n  ");
}
