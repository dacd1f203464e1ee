// How a call's reply is read: once, page by page, as a stream, after a wait, into a file, or later from a Mailbox.

import { fill, h } from "../core/dom.js";
import { field, select } from "../parts/controls.js";

const MANNERS = {
  once: ["One reply", {}],
  pages: ["Up to 10 pages", { "~pages": 10 }],
  live: ["A live stream", { "~stream": true }],
  wait: ["Wait up to a minute for the job", { "~wait": 60 }],
  save: ["A file to download", { "~save": true }],
  fallback: ["Queued if the device is away", { "~delivery": "fallback" }],
  mailbox: ["Queued for the device", { "~delivery": "mailbox" }],
};

/** `fields` gives the control fields for what is chosen. */
export function mannerChoice() {
  const choice = select([]);
  return {
    element: field("Read as", choice),
    fields: () => MANNERS[choice.value][1],
    isLive: () => choice.value === "live",
    suit: ({ controls = {}, inputSchema, effect, delivery = "realtime" }, isNew) => {
      const wanted = choice.value;
      const fits = ([name, [, fields]]) =>
        "~delivery" in fields ? delivery === "both" || delivery === name : delivery !== "mailbox";
      const fitting = Object.entries(MANNERS).filter(fits);
      fill(
        choice,
        fitting.map(([name, [label]]) => h("option", { value: name }, label)),
      );
      choice.value = fitting.some(([name]) => name === wanted) ? wanted : fitting[0][0];
      if (delivery === "mailbox") return;
      const pages = choice.querySelector("[value=pages]");
      pages.disabled = effect !== "read";
      if (pages.disabled && pages.selected) choice.value = "once";
      // An endless stream cannot be read as one reply. One that only streams on request can.
      const hasSwitch = JSON.stringify(inputSchema).match(/"(watch|follow|stream)":/);
      if (isNew && "~stream" in controls && !hasSwitch) choice.value = "live";
    },
  };
}
