// Offers the identity provider, if there is one, and asks for a key.

import { readAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { leaveForProvider, service } from "../core/session.js";
import { button, field, input, submit } from "../parts/controls.js";
import { form } from "../parts/forms.js";
import { brand } from "../parts/shell.js";
import { errorNotice, withCode } from "../parts/widgets.js";

const WHERE =
  "`specbridge serve` prints it at its first start, and saves it as `admin.key` in its home folder, " +
  "`SPECBRIDGE_HOME` (on Linux, `~/.local/share/specbridge`). If you set `SPECBRIDGE_ADMIN_KEY`, use that.";
const PURPOSES = new Map([
  ["consent", "An app asks to use Specbridge as you. Sign in to see what it asks for."],
  ["connect", "Sign in as whoever this link was made for, to connect an account."],
  ["approvals", "Sign in to see what waits for approval."],
]);

export function signInPage(signIn, error) {
  const [section] = readAddress().path;
  const hasProvider = Boolean(service.signInUrl);
  // Where people can sign in, only a person can connect an app.
  const takesKey = !(hasProvider && section === "consent");
  const key = input({ type: "password", required: true, placeholder: "tbk_…" });
  const earlier = error && errorNotice(error);
  function enter() {
    earlier?.remove();
    return signIn(key.value.trim());
  }
  return h(
    "main.sign-in",
    {},
    h("div.brand", {}, brand()),
    h(
      "section.card",
      {},
      h("h1", {}, "Sign in"),
      h("p", {}, PURPOSES.get(section)),
      hasProvider && [button("Continue with single sign-on", leaveForProvider, "primary")],
      hasProvider && takesKey && h("p.or", {}, "or"),
      takesKey &&
        form(
          enter,
          field("Key", key, "The admin key, or one that an admin gave you. It is kept in this tab only."),
          hasProvider ? h("button.button", { type: "submit" }, "Sign in") : submit("Sign in"),
        ),
      earlier,
    ),
    !hasProvider && h("div.hint", {}, h("h2", {}, "Where is the admin key?"), h("p", {}, withCode(WHERE))),
  );
}
