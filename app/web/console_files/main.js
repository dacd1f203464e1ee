// Starts the console: signs in, then shows the page that the address names.

import { NotFound } from "./core/api.js";
import { startRouter } from "./core/router.js";
import { can, me, openSession, savedKey } from "./core/session.js";
import { activityPage } from "./pages/activity.js";
import { catalogPage } from "./pages/catalog.js";
import { keysPage } from "./pages/keys.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign-in.js";
import { uploadPage } from "./pages/upload.js";
import { shell } from "./parts/shell.js";
import { applyTheme } from "./parts/theme.js";
import { empty } from "./parts/widgets.js";
import { specPage } from "./spec/page.js";
import { toolPage } from "./tool/page.js";

const TOOL_DEPTH = 5;
const app = document.getElementById("app");

async function pageFor(route) {
  const [section = "apis"] = route.path;
  const depth = route.path.length;
  // An address can come from anyone, and these would lead its requests to another route.
  if (route.path.some((segment) => /^(\.\.?$|~)/.test(segment))) throw new NotFound();
  if (section === "apis" && depth <= 1) return catalogPage(route);
  if (section === "apis" && depth < TOOL_DEPTH) return specPage(route);
  if (section === "apis" && depth === TOOL_DEPTH) return toolPage(route);
  if (section === "search") return searchPage(route);
  if (section === "upload" && me.admin.includes("write")) return uploadPage(route);
  if (section === "keys" && can("sk/list")) return keysPage(route);
  if (section === "activity" && can("audit/list")) return activityPage(route);
  throw new NotFound();
}

async function signIn(key) {
  await openSession(key);
  const { frame, main, onRoute } = shell();
  app.replaceChildren(frame);
  startRouter(main, pageFor, onRoute);
}

function askForKey(error) {
  app.replaceChildren(signInPage(signIn, error));
  app.querySelector("input").focus();
}

applyTheme();
if (!JSON.rawJSON) {
  const needs = "The console keeps large numbers exact, which this browser cannot do. Update it, or use another.";
  app.replaceChildren(empty("This browser is too old", needs));
} else if (savedKey()) {
  signIn(savedKey()).catch(askForKey);
} else {
  askForKey();
}
