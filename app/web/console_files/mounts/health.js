// A mount's health, as its list and its page show it.

import { h } from "../core/dom.js";
import { badge, notice, withCode } from "../parts/widgets.js";

export const KINDS = {
  mcp: "MCP server",
  http: "HTTP tools",
  remote: "Another gateway",
  tool: "A plugin's tools",
  context: "Context",
  skillhub: "Skillhub",
};
export const URL_FIELDS = { mcp: "url", http: "endpoint", remote: "baseUrl" };

const STATES = {
  ok: ["Healthy", "good"],
  stale: ["Stale", "warn"],
  failing: ["Failing", "bad"],
  pending: ["Listing", "info"],
};
const WAITING = {
  not_authorized: "Nobody has signed in to its server yet. Choose Authorize.",
  not_connected: "Its tools are listed once someone connects their account.",
};

export const serverOf = ({ kind, config }) => config[URL_FIELDS[kind] ?? "provider"] ?? config.deviceId;

const isWaiting = (error) => Object.hasOwn(WAITING, error?.reason ?? "");

export const healthBadge = ({ state, error }) =>
  isWaiting(error) ? badge("Needs sign-in", "warn") : badge(...STATES[state]);

export function healthNotices({ state, error, warnings = [] }) {
  const kept = state === "stale" ? " Its last good list of tools is still served." : "";
  return [
    error &&
      (isWaiting(error)
        ? notice("warn", WAITING[error.reason])
        : notice("bad", h("p", {}, withCode(error.message + kept)))),
    warnings.length > 0 &&
      notice(
        "info",
        warnings.map((text) => h("p", {}, withCode(text))),
      ),
  ];
}
