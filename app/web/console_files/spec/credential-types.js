// The kinds of credential, and what each asks for.

import { input, secretInput } from "../parts/controls.js";

const SHOWN_PARTS = ["username", "clientId", "accessKeyId"];
const LOGIN = { username: "User name", password: "Password" };
const CLIENT = { clientId: "Client ID", clientSecret: "Client secret" };
const OAUTH_FIELDS = ["authorizationUrl", "tokenUrl", "issuer", "scopes", "audience"];

/** `parts` make the secret, and those in `optional` may be empty. A part named `value` is the whole secret. */
export const GRANTS = {
  client: { label: "Client credentials", parts: CLIENT },
  refresh: { label: "Refresh token", parts: { refreshToken: "Refresh token", ...CLIENT }, optional: CLIENT },
  password: { label: "User name and password", parts: { ...LOGIN, ...CLIENT }, optional: CLIENT },
  token: { label: "A ready token", parts: { value: "Token" } },
};

/** The OAuth client with which people connect their own accounts. */
export const SIGN_IN_CLIENT = { parts: CLIENT, optional: { clientSecret: true } };

/** `fields` are those of the binding. A type without `parts` takes them from its grant. */
export const TYPES = {
  apiKey: { label: "API key", parts: { value: "API key" }, fields: ["in", "name", "prefix"] },
  bearer: { label: "Bearer token", parts: { value: "Token" }, fields: ["prefix"] },
  basic: { label: "Basic authentication", parts: LOGIN, optional: { password: true }, fields: [] },
  digest: { label: "Digest authentication", parts: LOGIN, fields: [] },
  oauth2: { label: "OAuth2", fields: OAUTH_FIELDS },
  openIdConnect: { label: "OpenID Connect", fields: OAUTH_FIELDS },
  hmac: { label: "HMAC signature", parts: { apiKey: "API key", secretKey: "Secret key" }, fields: ["name"] },
  awsSigV4: {
    label: "AWS Signature Version 4",
    parts: { accessKeyId: "Access key ID", secretAccessKey: "Secret access key", sessionToken: "Session token" },
    optional: { sessionToken: true },
    fields: ["region", "service"],
  },
};

/** The type that the service takes a binding to have. Undefined for a scheme that it does not support. */
export function typeOf(scheme, binding = {}) {
  if (binding.type) return binding.type;
  if (binding.tokenUrl || binding.issuer) return "oauth2";
  if (Object.hasOwn(TYPES, scheme?.type)) return scheme.type;
  if (scheme?.declared === "awsSigV4" && !binding.prefix) return "awsSigV4";
  if (scheme && !binding.secret && !binding.keys && !binding.perUser) return undefined;
  return binding.name ? "apiKey" : "bearer";
}

export const fetchesTokens = (type) => !TYPES[type].parts;

export const partInput = (part) => (SHOWN_PARTS.includes(part) ? input() : secretInput());

/** The secret that these parts make, with `valueOf(part)` for each. */
export function secretFrom(parts, valueOf) {
  const entered = Object.keys(parts).map((part) => [part, valueOf(part)]);
  const given = entered.filter(([part, value]) => value || part === "password");
  return given[0][0] === "value" ? given[0][1] : Object.fromEntries(given);
}
