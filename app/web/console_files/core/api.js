// Requests to the service's public API.

import { SERVICE, urlPath } from "./address.js";
import { parse } from "./json.js";

export const JSON_TYPE = "application/json";
const SYSTEM_PAGE = 200;
const OWN_NODES = ["apis", "catalog", "system"];

let key = () => null;
let onRefused = () => {};

/** A refusal by the service. Act on its `reason` and `details`, never on its message. */
export class Refusal extends Error {
  constructor({ message, reason, details = {}, approval }) {
    super(message);
    Object.assign(this, { reason, details, approval });
  }
}

export class NotFound extends Refusal {
  constructor() {
    super({ message: "It does not exist, or you may not use it." });
  }
}

/** `currentKey()` is asked before each request, so that none can follow a sign-out. Null means the cookie. */
export function useKey(currentKey, whenRefused) {
  key = currentKey;
  onRefused = whenRefused;
}

/** By its start, Activity tells the console's own reads from those of agents. */
const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;

/** The response, whatever its status. A body is a form, a file, or a value to send as JSON. */
export async function send(method, path, { body, query, headers: more, accept = JSON_TYPE, signal } = {}) {
  const proof = key() === null ? { "x-specbridge-session": "1" } : { authorization: `Bearer ${key()}` };
  const headers = { ...proof, accept, "x-request-id": newRequestId(), ...more };
  if (body && !(body instanceof FormData || body instanceof Blob)) {
    headers["content-type"] = JSON_TYPE;
    body = JSON.stringify(body);
  }
  const given = new URLSearchParams(Object.entries(query ?? {}).filter(([, value]) => value !== undefined));
  const url = SERVICE + urlPath(path) + (given.size ? `?${given}` : "");
  const response = await fetch(url, { method, headers, body, signal, cache: "no-store" }).catch(() => {
    throw new Error("Specbridge cannot be reached. Check that it is running, then try again.");
  });
  if (response.status === 401) onRefused();
  return response;
}

/** The error in a response that failed. A proxy in front of the service may have written it. */
export const errorIn = async (response) => ({
  message: `The service answered with HTTP ${response.status}.`,
  ...(await response
    .text()
    .then(parse)
    .catch(() => ({}))),
});

/** The response of a request that succeeded. */
export async function demand(method, path, options) {
  const response = await send(method, path, options);
  if (response.ok) return response;
  const error = await errorIn(response);
  // The user has asked again for the very thing that was approved meanwhile.
  if (error.approval && error.details?.status === "approved" && !options.body["~approval"]) {
    return demand(method, path, { ...options, body: { ...options.body, "~approval": error.approval.id } });
  }
  throw error.reason === "absent_or_hidden" ? new NotFound() : new Refusal(error);
}

export const request = async (method, path, options) => parse(await (await demand(method, path, options)).text());
export const get = (path, query) => request("GET", path, { query });
export const post = (path, body = {}) => request("POST", path, { body });
export const help = (path) => get(`${path}/~help`);
export const catalog = (tool, body) => post(`/catalog/${tool}`, body);

export const adminPath = (...segments) => ["/admin/specs", ...segments].join("/");
export const configure = (path, patch) => request("PATCH", path, { body: patch });

/** The nodes at the top of the tree that were mounted there. */
export const mountedAtTop = async () => (await help("")).children.filter(({ path }) => !OWN_NODES.includes(path));

/** Null for what is absent or closed to this key. The service does not tell the two apart. */
export const optional = (reply) => reply.catch((error) => (error instanceof NotFound ? null : Promise.reject(error)));

/** Every item of a system list. */
export async function listAll(path, filter = {}) {
  const items = [];
  let cursor;
  do {
    const page = await post(path, { ...filter, opts: { limit: SYSTEM_PAGE, cursor } });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}
