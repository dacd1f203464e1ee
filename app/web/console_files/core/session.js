// The key that is signed in, kept for this tab only, and what it may do.

import { adminPath, demand, help, optional, post, useKey } from "./api.js";

const STORED_KEY = "specbridge.key";

export const can = { upload: false, manageKeys: false, setSecrets: false, readAudit: false };

export const savedKey = () => sessionStorage.getItem(STORED_KEY);

export async function openSession(key) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key. Copy it again, with nothing around it.");
  useKey(key, () => {
    sessionStorage.removeItem(STORED_KEY);
    throw new Error("That key is not valid. It may have expired, or been disabled or revoked.");
  });
  const [system, specs] = await Promise.all([optional(help("/system")), optional(demand("GET", adminPath()))]);
  const open = new Set(system?.children.map((node) => node.path));
  // A key may be able to read about a module without being able to use it.
  const mayUse = async (path) =>
    open.has(path) && Boolean(await optional(post(`/${path}/list`, { opts: { limit: 1 } })));
  can.upload = Boolean(specs);
  [can.manageKeys, can.setSecrets, can.readAudit] = await Promise.all(
    ["system/sk", "system/secret", "system/audit"].map(mayUse),
  );
  sessionStorage.setItem(STORED_KEY, key);
  // A key that stops working is tried once more on load, where the sign-in page explains the refusal.
  useKey(key, () => location.reload());
}

export function signOut() {
  sessionStorage.removeItem(STORED_KEY);
  location.replace("/ui");
}
