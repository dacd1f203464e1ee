// Addresses: the service's own, and those of pages, such as `#/apis/meteo?tab=settings`.

/** With the path prefix that a proxy may add, and no slash at the end. */
export const SERVICE = new URL("../..", import.meta.url).href.slice(0, -1);

export const urlPath = (path) => path.split("/").map(encodeURIComponent).join("/");

export function href(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${urlPath(path.replace(/^\//, ""))}${given.size ? `?${given}` : ""}`;
}

/** The page of a node or a tool of the tree, whether it was uploaded or mounted. */
export const placeHref = (path) => href(/^\/?apis(\/|$)/.test(path) ? path : `mounts/${path.replace(/^\//, "")}`);

export function readAddress() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return {
    path: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query.join("?"))),
  };
}

function decoded(segment) {
  try {
    return decodeURIComponent(segment).replaceAll("/", "%2F");
  } catch {
    return segment;
  }
}
