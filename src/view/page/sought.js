// The words that a search within a trace looks for. Text is marked as it is drawn, so only what is shown is found.

import { h } from "./dom.js";

const MOST_MARKS = 200;

/** @type {RegExp | null} */
let sought = null;

/** @param {string} search */
export function seek(search) {
  const patterns = search.split(/\s+/).filter(Boolean).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  sought = patterns.length > 0 ? new RegExp(patterns.join("|"), "giu") : null;
}

/** @param {() => string} text Asked for only during a search. */
export const holdsSought = (text) => sought !== null && text().search(sought) >= 0;

/** @param {string} text */
export function marked(text) {
  /** @type {(string | HTMLElement)[]} */
  const runs = [];
  let from = 0;
  for (const { 0: word, index } of sought ? text.matchAll(sought) : []) {
    if (runs.push(text.slice(from, index), h("mark.hit", word)) > 2 * MOST_MARKS) return [...runs, text.slice(index + word.length)];
    from = index + word.length;
  }
  return [...runs, text.slice(from)];
}

/** How many of the words an element shows. @param {Element} element */
export const wordsFoundIn = (element) => new Set([...element.querySelectorAll(".hit")].map((mark) => mark.textContent.toLowerCase())).size;
