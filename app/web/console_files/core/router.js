// Shows the page that the address names.

import { empty } from "../parts/widgets.js";
import { href, readAddress } from "./address.js";
import { NotFound } from "./api.js";
import { fill, h } from "./dom.js";
import { fromHistory, noteInHistory } from "./memory.js";

/** `pageFor(route)` loads a page's content. It is shown only if no newer one was asked for meanwhile. */
export function startRouter(main, pageFor, onRoute) {
  let current;

  async function show({ inPlace = false } = {}) {
    const whileCurrent = (act) => (argument) => route === current && act(argument);
    const route = {
      ...readAddress(),
      // A dialog can outlast the page that opened it, and that page can be opened anew.
      reload: () => String(current.path) === String(route.path) && show({ inPlace: true }),
      go: whileCurrent((address) => location.assign(address)),
      /** Notes a choice in the address, without loading anything. */
      remember: whileCurrent((changes) => {
        Object.assign(route.query, changes);
        history.replaceState(history.state, "", href(route.path.join("/"), route.query));
      }),
    };
    current = route;
    const scroll = inPlace ? scrollY : (fromHistory("scroll") ?? 0);
    if (!inPlace) document.querySelectorAll("dialog:not(.stays)").forEach((dialog) => dialog.close());
    onRoute(route);
    main.ariaBusy = "true";
    const content = await pageFor(route).catch((error) => failure(error, route));
    if (route !== current) return;

    const focusedId = main.contains(document.activeElement) && document.activeElement.id;
    fill(main, content).ariaBusy = "false";
    document.title = `${main.querySelector("h1, h2").textContent} · Specbridge`;
    main.querySelector(".side-list [aria-current]")?.scrollIntoView({ block: "center", inline: "center" });
    scrollTo(0, scroll);
    if (!document.activeElement.matches("input")) {
      ((focusedId && document.getElementById(focusedId)) || main).focus({ preventScroll: true });
    }
    main.dispatchEvent(new Event("shown"));
  }

  history.scrollRestoration = "manual";
  addEventListener("scrollend", () => main.ariaBusy === "false" && noteInHistory("scroll", scrollY));
  addEventListener("hashchange", () => show());
  show();
}

function failure(error, route) {
  if (error instanceof NotFound) {
    return empty("Not found", error.message, h("a.button", { href: href("") }, "See all APIs"));
  }
  return empty("This page did not load", error.message, h("button.button", { onclick: route.reload }, "Try again"));
}
