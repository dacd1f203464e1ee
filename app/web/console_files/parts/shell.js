// What surrounds every page: navigation, the search box and their keys.

import { href } from "../core/address.js";
import { h } from "../core/dom.js";
import { can, signOut } from "../core/session.js";
import { iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { toggleTheme } from "./theme.js";

const TYPING_PAUSE_MS = 150;

export const brand = () => [h("img", { src: "ui/icon.svg", alt: "", width: 26, height: 26 }), "Specbridge"];

export function shell() {
  const main = h("main", { tabindex: -1 });
  const search = searchBox(main);
  const links = [
    ["apis", "APIs", true],
    ["keys", "Keys", can("sk/list")],
    ["activity", "Activity", can("audit/list")],
  ]
    .filter(([, , isOpen]) => isOpen)
    .map(([section, label]) => h("a", { href: href(section), "data-section": section }, label));

  const frame = h(
    "div",
    {},
    h("button.button.skip", { onclick: () => main.focus() }, "Skip to content"),
    h(
      "header.top",
      {},
      h(
        "div.top-inner",
        {},
        h("a.brand", { href: href("") }, brand()),
        h("nav", { "aria-label": "Main" }, links),
        search.form,
        h(
          "div.top-actions",
          {},
          iconButton("theme", "Switch between light and dark", toggleTheme),
          iconButton("leave", "Sign out", signOut),
        ),
      ),
    ),
    main,
  );

  function onRoute(route) {
    const [section = "apis"] = route.path;
    for (const link of links) link.ariaCurrent = link.dataset.section === section ? "page" : null;
    search.follow(route);
  }
  return { frame, main, onRoute };
}

function searchBox(main) {
  let filters, asked, timer;
  const input = h("input", {
    type: "search",
    placeholder: "Search endpoints",
    "aria-label": "Search endpoints",
    "aria-keyshortcuts": "/",
    autocomplete: "off",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_PAUSE_MS);
    },
  });

  function search() {
    clearTimeout(timer);
    asked = input.value;
    // One entry in the history for a search, not one for each letter.
    location[filters ? "replace" : "assign"](href("search", { ...filters, q: asked }));
  }

  function follow(route) {
    filters = route.path[0] === "search" ? route.query : null;
    const query = filters?.q ?? "";
    if (query !== asked) {
      clearTimeout(timer);
      input.value = query;
    }
    asked = undefined;
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && !event.target.closest("input, textarea, select, dialog")) {
      event.preventDefault();
      input.focus();
      input.select();
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const stops = [input, ...main.querySelectorAll("a.row")];
      const at = stops.indexOf(event.target);
      if (at < 0) return;
      event.preventDefault();
      stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
    }
  });

  function onsubmit(event) {
    event.preventDefault();
    search();
  }
  const form = h(
    "form.search",
    { role: "search", onsubmit },
    icon("search"),
    input,
    h("kbd", { "aria-hidden": "true" }, "/"),
  );
  return { form, follow };
}
