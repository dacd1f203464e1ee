// Who is signed in, and what the service says that they may do. A key is kept for this tab only; a person has a cookie.

import { SERVICE } from "./address.js";
import { get, listAll, post, useKey } from "./api.js";
import { dropDrafts } from "./memory.js";

// Two services can share an origin, each under its own prefix.
const STORED_KEY = `specbridge.key ${SERVICE}`;
const RETURN_TO = `specbridge.return ${SERVICE}`;
const HAS_LEFT = `specbridge.left ${SERVICE}`;

/** `{ id, owner, person, admin, tools }`, as `/~access` gave it at sign-in. */
export const me = { admin: [], tools: [] };
export const myName = () => me.person ?? me.owner;

/** The service's public `address` and, if it has an identity provider, its `signInUrl`. */
export const service = { address: SERVICE };

/** Whether whoever is signed in may call a system tool, such as `sk/write`. */
export const can = (tool) => me.tools.includes(`system/${tool}`);

/** Every item of a system list, such as `secret`, or none if they may not list it. */
export const listIfAllowed = async (module) => (can(`${module}/list`) ? listAll(`/system/${module}/list`) : []);

/** What they may do at a path: `call` its tool, and `read`, `write` or `destructive` as its spec's admin. */
export async function rightsAt(path) {
  const { admin, tools } = await get("/~access", { path });
  return { call: tools.length > 0, ...Object.fromEntries(admin.map((effect) => [effect, true])) };
}

const savedKey = () => sessionStorage.getItem(STORED_KEY);
let shownKey;

class NoSession extends Error {}

/** Takes up this tab's key or this browser's session. False if there is neither. */
export async function resumeSession() {
  const options = get("/~oauth/options").then(({ address, signInUrl }) =>
    Object.assign(service, { address: address || SERVICE, signInUrl }),
  );
  // A key must work even while strangers keep the open routes busy.
  await (savedKey() ? options.catch(() => {}) : options);
  if (savedKey()) return openSession(savedKey()).then(() => true);
  if (!service.signInUrl) return false;
  useKey(
    () => null,
    () => {
      throw new NoSession();
    },
  );
  try {
    Object.assign(me, await get("/~access"));
  } catch (error) {
    if (error instanceof NoSession) return false;
    throw error;
  }
  // The identity provider's way back always ends at the first page.
  if (!location.hash && sessionStorage.getItem(RETURN_TO)) history.replaceState(null, "", sessionStorage[RETURN_TO]);
  for (const name of [RETURN_TO, HAS_LEFT]) sessionStorage.removeItem(name);
  useKey(() => null, restart);
  // Another tab can sign out, or sign in as someone else, and this one would then act as them under the old name.
  const check = async () => (await get("/~access").catch(() => me)).id !== me.id && restart();
  addEventListener("focus", check);
  addEventListener("pageshow", ({ persisted }) => persisted && check());
  return true;
}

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
  replaceKey(key);
  // A key that stops working is tried once more on load, where the sign-in page explains the refusal.
  useKey(() => savedKey() ?? "", restart);
  // Back can bring this page out of the browser's cache, with all that it showed, after a sign-out elsewhere.
  addEventListener("pageshow", () => savedKey() !== shownKey && restart());
}

/** Goes on with the same key's new secret. */
export function replaceKey(key) {
  sessionStorage.setItem(STORED_KEY, (shownKey = key));
}

/** After a sign-out or a refusal, the provider is told to ask who it is, and not to send the same person back. */
export function leaveForProvider() {
  sessionStorage.removeItem(STORED_KEY);
  const isAgain = HAS_LEFT in sessionStorage || RETURN_TO in sessionStorage;
  sessionStorage.setItem(RETURN_TO, location.hash || (sessionStorage.getItem(RETURN_TO) ?? ""));
  location.assign(service.signInUrl + (isAgain ? "?again=1" : ""));
}

/** With `stay`, whoever signs in next comes to the same page. */
export async function signOut({ stay = false } = {}) {
  sessionStorage.removeItem(STORED_KEY);
  if (service.signInUrl) {
    // Also after a key, since a session behind it would take over.
    useKey(() => null, restart);
    if ((await post("/~oauth/sign-out")).ok) sessionStorage.setItem(HAS_LEFT, "1");
  }
  if (!stay) history.replaceState(null, "", location.pathname);
  restart();
}

function restart() {
  dropDrafts();
  document.body.replaceChildren();
  location.reload();
}
