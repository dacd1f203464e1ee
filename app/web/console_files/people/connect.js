// The page of a link that connects an account: sign in at the API, or paste a credential.

import { href } from "../core/address.js";
import { get, post } from "../core/api.js";
import { h } from "../core/dom.js";
import { button, field, submit } from "../parts/controls.js";
import { form } from "../parts/forms.js";
import { markdown } from "../parts/markdown.js";
import { facts } from "../parts/widgets.js";
import { GRANTS, TYPES, partInput, secretFrom } from "../spec/credential-types.js";
import { focusedPage, refusedPage } from "./focused.js";

const SAVE = "Save account";

export async function connectPage(route) {
  if (route.path.length !== 2) return;
  const link = `/~oauth/connect/${route.path[1]}`;
  let invitation;
  try {
    invitation = await get(link);
  } catch (error) {
    return refusedPage("This link cannot be used", error, h("a.button", { href: href("accounts") }, "My accounts"));
  }
  const { domain, origins, description, signInAt, scopes = [] } = invitation;
  const signIn = async () => location.assign((await post(link)).url);
  const pasting = [description && markdown(description), pasteForm(invitation, route)];
  return focusedPage(
    `Connect your ${domain} account`,
    h("p", {}, "Your calls to this API, and those of your agents, will use it. No agent sees it."),
    facts([
      ["Sent only to", origins.map((origin) => h("p", {}, h("code", {}, origin)))],
      ["Asks for", scopes.join(", ")],
    ]),
    signInAt
      ? [
          button(`Sign in at ${new URL(signInAt).host}`, signIn, "primary"),
          h("details", {}, h("summary", {}, "Paste a token instead"), h("div.stack", {}, pasting)),
        ]
      : pasting,
  );
}

function pasteForm({ domain, scheme, type, signInAt }, route) {
  const { parts, optional = {} } = TYPES[type].parts ? TYPES[type] : GRANTS.token;
  const controls = Object.fromEntries(Object.keys(parts).map((part) => [part, partInput(part)]));
  async function save() {
    await post("/system/account/set", { domain, scheme, value: secretFrom(parts, (part) => controls[part].value) });
    route.go(href("accounts", { connected: domain }));
  }
  const partField = ([part, label]) => field(label, Object.assign(controls[part], { required: !optional[part] }));
  return form(
    save,
    Object.entries(parts).map(partField),
    signInAt ? h("button.button", { type: "submit" }, SAVE) : submit(SAVE),
  );
}
