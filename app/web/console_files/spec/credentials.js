// The upstream credentials of a spec or a collection: one for each security scheme, and the default.

import { NotFound, adminPath, get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { can, listIfAllowed } from "../core/session.js";
import { button, field, input, toast } from "../parts/controls.js";
import { confirmed } from "../parts/dialogs.js";
import { list } from "../parts/lists.js";
import { problemList } from "../parts/report.js";
import { badge, card, notice } from "../parts/widgets.js";
import { credentialDialog, ownsSecret, reachText } from "./credential-dialog.js";
import { testDialog } from "./credential-test.js";
import { TYPES, typeOf } from "./credential-types.js";
import { chosenLevel, levelOf } from "./level.js";

const DEFAULT = "default";

export function credentialsTab(view) {
  const { spec, route, rights } = view;
  const [level, levelSwitch] = chosenLevel(view);
  const bound = Object.keys({ ...level.inherited.auth, ...level.own.auth });
  const problems = credentialProblems(level);
  const mayChange = rights.write && can("secret/set");

  const row = (name) => credentialRow(credentialAt(spec, level, name, route), mayChange);
  return h(
    "div.narrow.stack",
    {},
    levelSwitch,
    card(
      `Credentials of ${level.name}`,
      h("p.hint", {}, "Specbridge adds them to each call. They are stored encrypted, and nobody can read them back."),
      !mayChange && notice("info", "You may not change credentials."),
      list(distinct([...schemesOf(level).keys(), ...bound, DEFAULT]), row),
    ),
    problems.length > 0 && card("Warnings", problemList(problems)),
  );
}

const schemesOf = ({ collections }) =>
  new Map(collections.flatMap(({ document }) => Object.entries(document.securitySchemes)));

const credentialAt = (spec, level, name, route) => ({
  spec,
  level,
  route,
  name,
  scheme: schemesOf(level).get(name),
  binding: bindingIn(level.own, name),
  inherited: bindingIn(level.inherited, name),
  users: level.collections.filter(({ settings }) => level.slug || !bindingIn(settings, name)),
  // Where it would go if it were set now.
  origins: distinct(level.collections.flatMap(({ destinations }) => destinations.map(({ origin }) => origin))),
  tokenServers: distinct(level.collections.flatMap(({ tokenServers }) => entryIn(tokenServers, name) ?? [])),
});

/** The credential and the secrets, as they are stored now. */
async function readAgain({ spec: { domain }, level, name, route }) {
  const spec = await get(adminPath(domain));
  const collection = spec.collections.find(({ slug }) => slug === level.slug);
  if (level.slug && !collection) throw new NotFound();
  return [credentialAt(spec, levelOf(spec, collection), name, route), await listIfAllowed("secret")];
}

/** Each once, however many collections have it. */
export function credentialProblems({ collections }) {
  const problems = collections.flatMap((each) => each.problems).filter(({ pointer }) => pointer === "#/security");
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

const distinct = (values) => [...new Set(values)].filter(Boolean);
// A document chooses its schemes' names, and may choose `constructor`.
const entryIn = (map = {}, name) => (Object.hasOwn(map, name) ? map[name] : undefined);
const bindingIn = ({ auth }, name) => entryIn(auth, name);

function credentialRow(credential, mayChange) {
  const { spec, name, scheme, binding, inherited, level, users, route } = credential;
  const used = binding ?? inherited;
  const kind = TYPES[typeOf(scheme, used)]?.label ?? `${scheme.declared ?? scheme.type}, which is not supported here`;
  const sentAs = used?.name ?? scheme?.name;
  const overriding = level.collections.filter((each) => !users.includes(each));
  // An inherited credential is rebound where it is stored.
  const held = binding ? credential : credentialAt(spec, levelOf(spec), name, route);
  const edit = async () => credentialDialog(credential, await listIfAllowed("secret"), () => readAgain(credential));
  return h(
    "div.row.wraps",
    { role: "group", "aria-label": name },
    h(
      "div",
      {},
      h(
        "p.details",
        {},
        h("span.name", {}, name),
        binding ? badge("Set", "good") : inherited ? badge("From the spec", "info") : badge("Not set"),
        used?.perUser && badge("Each caller's own", "info"),
      ),
      h(
        "p.hint",
        {},
        kind,
        sentAs && ` in the ${used?.in ?? scheme?.location ?? "header"} ${sentAs}`,
        used?.always ? ", with every call" : name === DEFAULT && ", for calls that no other credential fits",
      ),
      used?.origins && h("p.hint", {}, reachText(used.origins, tokenServersOf(used))),
      overriding.map(({ slug }) => h("p.hint", {}, `The collection ${slug} has its own, which wins.`)),
    ),
    h(
      "div.actions",
      {},
      used && button("Test", () => testDialog(credential), "small"),
      mayChange && [
        button(binding ? "Edit" : "Set", edit, "small"),
        used && hasMoved({ ...credential, binding: used }) && button("Rebind", () => rebind(held), "small"),
        binding && button("Remove", () => remove(credential), "small danger"),
      ],
    ),
  );
}

const ownTokenServers = ({ tokenUrl, issuer }) => distinct([tokenUrl, issuer]).map((url) => new URL(url).origin);
const tokenServersOf = (binding) => distinct([...ownTokenServers(binding), ...(binding.tokenOrigins ?? [])]);

/** Where a rebinding would send the secret. A binding's own token server stays. */
const nextTokenServers = ({ binding, tokenServers }) =>
  ownTokenServers(binding).length ? ownTokenServers(binding) : tokenServers;

function hasMoved(credential) {
  const { binding, origins } = credential;
  const known = [...(binding.origins ?? []), ...tokenServersOf(binding)];
  return [...origins, ...nextTokenServers(credential)].some((origin) => !known.includes(origin));
}

async function rebind(credential) {
  const { level, name, binding, origins, route } = credential;
  const tokenServers = nextTokenServers(credential);
  const before = binding.origins && `Until now: ${reachText(binding.origins, tokenServersOf(binding))}`;
  const after = notice("warn", `From now on: ${reachText(origins, tokenServers)}`);
  if (
    !(await confirmed(
      `Send ${name} of ${level.name} to other addresses?`,
      "Rebind",
      before,
      after,
      "Agree only if you trust them.",
    ))
  )
    return;
  const patch = { auth: { [name]: { origins: null, tokenOrigins: null } } };
  await level.change(patch, { auth: { [name]: binding } }, [...origins, ...tokenServers]).finally(route.reload);
  toast("Credential rebound");
}

async function remove(credential) {
  const { level, name, binding, route } = credential;
  const mayDelete = can("secret/delete") && ownsSecret(credential, await listIfAllowed("secret"));
  const alsoSecret = input({ type: "checkbox", checked: true });
  const secretsFate = mayDelete
    ? field(`Also delete the secret ${binding.secret}`, alsoSecret, "Nothing else uses it.")
    : binding.secret && `The secret \`${binding.secret}\` stays stored.`;
  if (!(await confirmed(`Remove ${name}?`, "Remove", whatCallsUse(credential), secretsFate))) return;
  try {
    await level.change({ auth: { [name]: null } }, { auth: { [name]: binding } });
    toast("Credential removed");
    if (mayDelete && alsoSecret.checked) await post("/system/secret/delete", { name: binding.secret, ifUnused: true });
  } finally {
    await route.reload();
  }
}

function whatCallsUse({ level, name, inherited }) {
  if (inherited) return `Calls will use the spec's \`${name}\` in its place.`;
  const others = Object.keys({ ...level.inherited.auth, ...level.own.auth }).filter((other) => other !== name);
  if (others.includes(DEFAULT)) return "Calls that no other credential fits will use `default` in its place.";
  return others.length ? "Calls that no other credential fits will go without one." : "Calls will go without it.";
}
