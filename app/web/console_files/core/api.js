// Requests to the service's public API.

import { parse } from "./json.js";

export const JSON_TYPE = "application/json";
const SYSTEM_PAGE = 200;

let key = "";
let onRefused = () => {};

export class NotFound extends Error {
  message = "It does not exist, or this key may not use it.";
}

export function useKey(secret, whenRefused) {
  key = secret;
  onRefused = whenRefused;
}

export const urlPath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** The response, whatever its status. A body is a form, or a value to send as JSON. */
export async function send(method, path, { body, query, accept = JSON_TYPE } = {}) {
  const headers = { authorization: `Bearer ${key}`, accept };
  if (body && !(body instanceof FormData)) {
    headers["content-type"] = JSON_TYPE;
    body = JSON.stringify(body);
  }
  const url = urlPath(path) + (query ? `?${new URLSearchParams(query)}` : "");
  const response = await fetch(url, { method, headers, body, cache: "no-store" }).catch(() => {
    throw new Error("Specbridge cannot be reached. Check that it is running, then try again.");
  });
  if (response.status === 401) onRefused();
  return response;
}

/** The response of a request that succeeded. */
export async function demand(method, path, options) {
  const response = await send(method, path, options);
  if (response.ok) return response;
  if (response.status === 404) throw new NotFound();
  const error = await response.json().catch(() => ({}));
  throw new Error(error.message ?? `The service answered with HTTP ${response.status}.`);
}

export const request = async (method, path, options) => parse(await (await demand(method, path, options)).text());
export const get = (path, query) => request("GET", path, { query });
export const post = (path, body = {}) => request("POST", path, { body });
export const help = (path) => get(`${path}/~help`);
export const catalog = (tool, body) => post(`/catalog/${tool}`, body);

export const adminPath = (...segments) => ["/admin/specs", ...segments].join("/");
export const configure = (path, patch) => request("PATCH", path, { body: patch });

/** Null for what is absent or closed to this key. The service does not tell the two apart. */
export const optional = (reply) => reply.catch((error) => (error instanceof NotFound ? null : Promise.reject(error)));

/** The pages of a system list, until it ends or `most` items have come. */
export async function listAll(path, filter = {}, most = Infinity) {
  const items = [];
  let cursor;
  do {
    const page = await post(path, { ...filter, opts: { limit: SYSTEM_PAGE, cursor } });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor && items.length < most);
  return { items, isCut: Boolean(cursor) };
}
