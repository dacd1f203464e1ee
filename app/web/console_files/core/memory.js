// What outlasts a page: drafts, for as long as the tab is open, and notes on an entry of the history.

/** Drafts stay in memory, never in the browser's storage, since they can hold anything that was typed. */
const drafts = new Map();
const unsaved = new Set();
const MOST_DRAFTS = 50;

/** The draft of that name, which `start` makes the first time. The oldest go first, but never an unsaved one. */
export function draft(name, start) {
  const found = drafts.get(name) ?? start();
  drafts.delete(name);
  drafts.set(name, found);
  if (drafts.size > MOST_DRAFTS) drafts.delete([...drafts.keys()].find((each) => !unsaved.has(each)));
  return found;
}

export function dropDraft(name) {
  drafts.delete(name);
  markUnsaved(name, false);
}

export const dropDrafts = () => [...drafts.keys()].forEach(dropDraft);

/** While any draft is unsaved, the browser asks before it closes or reloads the tab. */
export function markUnsaved(name, isUnsaved) {
  if (isUnsaved) unsaved.add(name);
  else unsaved.delete(name);
  onbeforeunload = unsaved.size ? (event) => event.preventDefault() : null;
}

/** Notes how far a page is scrolled or a list extended, so that Back returns to the same view. */
export const noteInHistory = (name, value) => history.replaceState({ ...history.state, [name]: value }, "");
export const fromHistory = (name) => history.state?.[name];
