// How a call's reply is read: once, page by page, as a stream, after a wait, or into a file.

import { field, select } from "../parts/controls.js";

const MANNERS = {
  once: ["One reply", {}],
  pages: ["Up to 10 pages", { "~pages": 10 }],
  live: ["A live stream", { "~stream": true }],
  wait: ["Wait up to a minute for the job", { "~wait": 60 }],
  save: ["A file to download", { "~save": true }],
};

/** `fields` gives the control fields for what is chosen. */
export function mannerChoice() {
  const choice = select(Object.entries(MANNERS).map(([name, [label]]) => [name, label]));
  return {
    element: field("Read as", choice),
    fields: () => MANNERS[choice.value][1],
    isLive: () => choice.value === "live",
    suit: ({ controls = {}, inputSchema, effect }, isNew) => {
      const pages = choice.querySelector("[value=pages]");
      pages.disabled = effect !== "read";
      if (pages.disabled && pages.selected) choice.value = "once";
      // An endless stream cannot be read as one reply. One that only streams on request can.
      const hasSwitch = JSON.stringify(inputSchema).match(/"(watch|follow|stream)":/);
      if (isNew && "~stream" in controls && !hasSwitch) choice.value = "live";
    },
  };
}
