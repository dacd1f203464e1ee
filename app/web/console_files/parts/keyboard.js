// The keys that work on every page.

const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const SIDE_STEPS = { ...STEPS, ArrowRight: 1, ArrowLeft: -1 };
const LIST_STOPS = ".filter input, a.row, .button.more:not([hidden])";

/** `search` is the box in the top bar. `whenShown()` waits for the results of what was typed there. */
export function listenToKeys(main, search) {
  addEventListener("keydown", async (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
    const box = { "/": search.input, f: main.querySelector(".filter input") }[key];
    const side = target.closest(".side-list");
    if (box && !target.matches("input, textarea, select")) {
      event.preventDefault();
      box.focus();
      box.select();
    } else if (side && key in SIDE_STEPS) {
      event.preventDefault();
      move([...side.children], target, SIDE_STEPS[key]);
    } else if (key in STEPS && (target === search.input || target.matches(LIST_STOPS))) {
      event.preventDefault();
      if (target === search.input) await search.whenShown();
      move([search.input, ...main.querySelectorAll(LIST_STOPS)], target, STEPS[key]);
    }
  });
}

function move(stops, from, step) {
  if (document.activeElement === from) stops[stops.indexOf(from) + step]?.focus();
}
