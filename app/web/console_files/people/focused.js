// A page with one question and no navigation, to which an app or a link has sent someone.

import { href } from "../core/address.js";
import { NotFound, Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { me, myName, signOut } from "../core/session.js";
import { button } from "../parts/controls.js";
import { claimed } from "../parts/exact.js";
import { brand } from "../parts/shell.js";
import { errorNotice } from "../parts/widgets.js";

export function focusedPage(title, ...content) {
  const who = h("p", {}, me.person ? "Signed in as " : "Signed in with the key of ", h("b", {}, claimed(myName())));
  const switching = button("Switch", () => signOut({ stay: true }), "small");
  return h(
    "div.focused.stack",
    {},
    h("div.brand", {}, brand()),
    h("section.card", {}, h("h1", {}, title), h("div.spread.who", {}, who, switching), content),
  );
}

/** Why the service will not go on. Any other failure is left to the router, which offers to try again. */
export function refusedPage(title, error, action = h("a.button", { href: href("") }, "Open the console")) {
  if (!(error instanceof Refusal) || error instanceof NotFound) throw error;
  return focusedPage(title, errorNotice(error), action);
}
