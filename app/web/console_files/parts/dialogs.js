// Modal dialogs. The browser's own element traps the focus, and closes on Escape.

import { h, newId } from "../core/dom.js";
import { iconButton } from "./controls.js";
import { withCode } from "./widgets.js";

/** With the class `stays`, it holds something that would be lost: neither Back nor one Escape closes it. */
export function openDialog(title, ...content) {
  const heading = h("h2", { id: newId() }, title);
  function onclose() {
    dialog.remove();
    // The button that opened it is gone if the page was drawn anew meanwhile.
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  }
  const dialog = h(
    "dialog",
    {
      "aria-labelledby": heading.id,
      onclose,
      // A file chooser's own `cancel` bubbles up to here.
      oncancel: (event) => event.target === dialog && dialog.matches(".stays") && event.preventDefault(),
    },
    h("div.stack", {}, heading, content),
    iconButton("close", "Close", () => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Whether the user agreed. The focus starts on Cancel, so that a stray Enter does no harm. */
export function confirmed(title, verb, ...content) {
  const dialog = openDialog(
    title,
    content.map((part) => (typeof part === "string" && part ? h("p", {}, withCode(part)) : part)),
    h(
      "div.actions.end",
      {},
      h("button.button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button.button.destroy", { onclick: () => dialog.close("yes") }, verb),
    ),
  );
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
