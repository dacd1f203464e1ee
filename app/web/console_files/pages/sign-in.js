// Asks for a key.

import { h } from "../core/dom.js";
import { field, input, submit } from "../parts/controls.js";
import { form } from "../parts/forms.js";
import { brand } from "../parts/shell.js";
import { errorNotice, withCode } from "../parts/widgets.js";

const WHERE =
  "`specbridge serve` prints it at its first start, and saves it as `admin.key` in its home folder, " +
  "`SPECBRIDGE_HOME` (on Linux, `~/.local/share/specbridge`). If you set `SPECBRIDGE_ADMIN_KEY`, use that.";

export function signInPage(signIn, error) {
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
      form(
        enter,
        field("Key", key, "The admin key, or one that an admin gave you. It is kept in this tab only."),
        submit("Sign in"),
        earlier,
      ),
    ),
    h("div.hint", {}, h("h2", {}, "Where is the admin key?"), h("p", {}, withCode(WHERE))),
  );
}
