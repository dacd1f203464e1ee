// Text on which someone decides: nothing in it may be invisible, or change the order of the rest.

import { h } from "../core/dom.js";

/** Controls, formatting, blanks other than a space or a line feed, and what has no agreed shape. */
const UNSEEN = /((?:(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;

const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

export const hasUnseen = (text) => UNSEEN.test(text);

export const revealed = (text) =>
  text.split(UNSEEN).map((part, at) => (at % 2 ? h("mark", {}, [...part].map(codePoint).join(" ")) : part));

/** A name that someone else chose, kept apart from the words around it. */
export const claimed = (name) => h("bdi", {}, revealed(name));
