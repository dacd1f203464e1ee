// Starts the console: signs in, then shows the page that the address names.

import { NotFound } from "./core/api.js";
import { startRouter } from "./core/router.js";
import { openSession, resumeSession } from "./core/session.js";
import { openSections } from "./pages/sections.js";
import { signInPage } from "./pages/sign-in.js";
import { shell } from "./parts/shell.js";
import { applyTheme } from "./parts/theme.js";
import { empty } from "./parts/widgets.js";

const app = document.getElementById("app");

async function pageFor(route) {
  const [name = "apis"] = route.path;
  // An address can come from anyone, and these would lead its requests to another route.
  if (route.path.some((segment) => /^(\.\.?$|~)/.test(segment))) throw new NotFound();
  const section = openSections().find((each) => each.name === name);
  const content = await section?.page(route);
  if (!content) throw new NotFound();
  return content;
}

function showConsole() {
  const { frame, main, onRoute } = shell(openSections());
  app.replaceChildren(frame);
  startRouter(main, pageFor, onRoute);
}

function askToSignIn(error) {
  app.replaceChildren(signInPage((key) => openSession(key).then(showConsole), error));
  app.querySelector("button, input").focus();
}

applyTheme();
if (!JSON.rawJSON) {
  const needs = "The console keeps large numbers exact, which this browser cannot do. Update it, or use another.";
  app.replaceChildren(empty("This browser is too old", needs));
} else {
  resumeSession().then((isSignedIn) => (isSignedIn ? showConsole() : askToSignIn()), askToSignIn);
}
