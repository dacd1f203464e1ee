// The key that is signed in, kept for this tab only, and what the service says that it may do.

import { SERVICE } from "./address.js";
import { get, useKey } from "./api.js";
import { dropDrafts } from "./memory.js";

// Two services can share an origin, each under its own prefix.
const STORED_KEY = `specbridge.key ${SERVICE}`;

/** `{ id, owner, admin, tools }`, as `/~access` gave it at sign-in. */
export const me = { admin: [], tools: [] };

/** Whether this key may call a system tool, such as `sk/write`. */
export const can = (tool) => me.tools.includes(`system/${tool}`);

/** What this key may do at a path: `call` its tool, and `read`, `write` or `destructive` as its spec's admin. */
export async function rightsAt(path) {
  const { admin, tools } = await get("/~access", { path });
  return { call: tools.length > 0, ...Object.fromEntries(admin.map((effect) => [effect, true])) };
}

export const savedKey = () => sessionStorage.getItem(STORED_KEY);

export async function openSession(key) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key. Copy it again, with nothing around it.");
  useKey(
    () => key,
    () => {
      sessionStorage.removeItem(STORED_KEY);
      throw new Error("That key is not valid. It may have expired, or been disabled or revoked.");
    },
  );
  Object.assign(me, await get("/~access"));
  sessionStorage.setItem(STORED_KEY, key);
  // A key that stops working is tried once more on load, where the sign-in page explains the refusal.
  useKey(savedKey, restart);
  // Back can bring this page out of the browser's cache, with all that it showed, after a sign-out elsewhere.
  addEventListener("pageshow", () => savedKey() !== key && restart());
}

export function signOut() {
  sessionStorage.removeItem(STORED_KEY);
  history.replaceState(null, "", location.pathname);
  restart();
}

function restart() {
  dropDrafts();
  document.body.replaceChildren();
  location.reload();
}
