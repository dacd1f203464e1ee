// Asks whether an OAuth client may act for whoever is signed in, and with how much of their rights.

import { catalog, get, mountedAtTop, optional, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { leaveForProvider } from "../core/session.js";
import { button, field, input, select } from "../parts/controls.js";
import { claimed } from "../parts/exact.js";
import { guardedButton } from "../parts/guarded.js";
import { errorNotice, facts, notice } from "../parts/widgets.js";
import { focusedPage, refusedPage } from "./focused.js";

const CONSENT = "/~oauth/consent";
const LOCAL =
  "The answer goes to a program on this computer, and any program can use that name. " +
  "Allow it only if you have just started this yourself.";
const MOUNTED = "These include mounted tools, devices, and stores of notes and skills, which it can read and change.";
const REACHES = [
  ["", "All that you can use"],
  ["some", "Only those that I choose"],
];

export async function consentPage({ query }) {
  let question;
  try {
    question = await get(CONSENT, query);
  } catch (error) {
    const asPerson = button("Continue with single sign-on", leaveForProvider, "primary");
    return refusedPage(
      "The app cannot be connected",
      error,
      error.reason === "sign_in_required" ? asPerson : undefined,
    );
  }
  const { clientName, clientHost, returnsTo, isLocal, resource, wantsAdmin } = question;
  const { specs = [] } = (await optional(catalog("spec_list"))) ?? {};
  const mounted = await mountedAtTop();
  const places = [...specs.map(({ domain }) => `apis/${domain}`), ...mounted.map(({ path }) => path)];
  const narrowing = narrowingEditor(places, wantsAdmin);
  const fault = h("div", {});

  async function answer(allow) {
    try {
      const body = { allow, narrowing: allow ? narrowing.read() : undefined };
      const { url } = await request("POST", CONSENT, { query, body });
      // An app's own scheme opens elsewhere, and leaves this page standing.
      const done = notice("info", `Your answer was sent to ${returnsTo}. You can close this tab.`);
      page.replaceWith(focusedPage(allow ? "Allowed" : "Declined", done));
      location.replace(url);
    } catch (error) {
      fill(fault, errorNotice(error));
    }
  }
  const page = focusedPage(
    "Let this app act as you?",
    facts([
      [
        "Calls itself",
        [h("b", {}, claimed(clientName)), h("p.hint", {}, "The app chose this name. Nobody checked it.")],
      ],
      ["Published by", clientHost && [h("code", {}, clientHost), h("p.hint", {}, "Its description came from there.")]],
      ["Answer goes to", h("code", {}, claimed(returnsTo))],
      ["Works at", resource ? h("code", {}, claimed(resource)) : "The whole service"],
    ]),
    isLocal && notice("warn", LOCAL),
    narrowing.element,
    h("p.hint", {}, "It never gets more than you may do yourself. You can disconnect it under Connected clients."),
    fault,
    h(
      "div.actions.end",
      {},
      button("Decline", () => answer(false)),
      guardedButton("Allow", () => answer(true), "primary"),
    ),
  );
  return page;
}

function narrowingEditor(places, wantsAdmin) {
  const boxes = places.map((path) => input({ type: "checkbox", value: path }));
  const options = boxes.map((box) => h("label.option", {}, box, box.value.replace(/^apis\//, "")));
  const choices = h("div.choices", { role: "group", "aria-label": "Chosen APIs", hidden: true }, options);
  const reach = select(REACHES, { onchange: () => (choices.hidden = !reach.value) });
  const hasMounts = places.some((path) => !path.startsWith("apis/"));
  const onlyReads = input({ type: "checkbox" });
  const admin = input({ type: "checkbox", checked: wantsAdmin });
  function read() {
    const paths = reach.value ? boxes.filter((box) => box.checked).map((box) => box.value) : undefined;
    if (paths?.length === 0) throw new Error("Tick at least one API.");
    return { paths, effects: onlyReads.checked ? ["read"] : undefined, admin: admin.checked };
  }
  const element = h(
    "div.stack.tight",
    {},
    places.length > 0 && [field("APIs", reach, hasMounts && MOUNTED), choices],
    field("Reading only", onlyReads, "It can call nothing that changes or deletes."),
    field("Administration too", admin, `${wantsAdmin ? "The app asks for this. " : ""}Whatever you may administer.`),
  );
  return { element, read };
}
