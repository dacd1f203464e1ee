// What surrounds every page: navigation, the search box and their keys.

import { href } from "../core/address.js";
import { h, newId } from "../core/dom.js";
import { me, myName, signOut } from "../core/session.js";
import { inboxLink } from "../people/waiting.js";
import { button, iconButton } from "./controls.js";
import { claimed } from "./exact.js";
import { icon } from "./icons.js";
import { listenToKeys } from "./keyboard.js";
import { toggleTheme } from "./theme.js";

const TYPING_PAUSE_MS = 150;

export const brand = () => [h("img", { src: "ui/icon.svg", alt: "", width: 26, height: 26 }), "Specbridge"];

export function shell(sections) {
  const main = h("main", { tabindex: -1 });
  const search = searchBox(main);
  const links = sections
    .filter(({ label, isInBar }) => label && (isInBar?.() ?? true))
    .map(({ name, label }) => h("a", { href: href(name), "data-section": name }, label));
  listenToKeys(main, search);

  const top = h(
    "header.top",
    {},
    h(
      "div.top-inner",
      {},
      h("a.brand", { href: href("") }, brand()),
      h("nav", { "aria-label": "Main" }, links),
      search.form,
      h("div.top-actions", {}, inboxLink(), menu(sections)),
    ),
  );
  const frame = h("div", {}, h("button.button.skip", { onclick: () => main.focus() }, "Skip to content"), top, main);

  function onRoute(route) {
    const [section = "apis"] = route.path;
    for (const link of links) link.ariaCurrent = link.dataset.section === section ? "page" : null;
    top.hidden = sections.some(({ name, isFocused }) => isFocused && name === section);
    search.follow(route);
  }
  return { frame, main, onRoute };
}

function menu(sections) {
  const items = h(
    "div.menu",
    { id: newId(), popover: "auto", onclick: ({ target }) => target.closest("a, button") && items.hidePopover() },
    h("div", {}, h("p.name", {}, claimed(myName())), h("p.hint.mono", {}, me.id)),
    sections.filter(({ inMenu }) => inMenu).map(({ name, inMenu }) => h("a.button", { href: href(name) }, inMenu)),
    button("Light or dark", toggleTheme),
    button("Sign out", signOut),
  );
  const opener = iconButton("person", "Your menu", () => {
    const { bottom, right } = opener.getBoundingClientRect();
    items.style.inset = `${bottom + 6}px ${document.documentElement.clientWidth - right}px auto auto`;
  });
  opener.setAttribute("popovertarget", items.id);
  return [opener, items];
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

  async function whenShown() {
    const shown = new Promise((resolve) => main.addEventListener("shown", resolve, { once: true }));
    const isBehind = input.value !== (filters?.q ?? "");
    if (isBehind) search();
    if (isBehind || main.ariaBusy === "true") await shown;
  }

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
  return { form, input, follow, whenShown };
}
