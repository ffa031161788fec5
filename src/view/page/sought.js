// The words that a search within a trace looks for. Text is marked as it is drawn.

import { h, spelledOut } from "./dom.js";

const MOST_MARKS = 200;

/** @type {RegExp | null} */
let sought = null;
/** @type {RegExp | null} */
let missed = null;

/** @param {string} search */
export const wordsOf = (search) => search.toLowerCase().split(/\s+/).filter(Boolean);

/** @param {string[]} words */
function anyOf(words) {
  const patterns = words.toSorted((one, other) => other.length - one.length).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return patterns.length > 0 ? new RegExp(patterns.join("|"), "giu") : null;
}

/** @param {string[]} words @param {string[]} unshown Those that the trace does not show as it is usually drawn. */
export function seek(words, unshown = []) {
  [sought, missed] = [anyOf(words), anyOf(unshown)];
}

/** @param {() => string} text Asked for only during a search. */
export const holdsSought = (text) => sought !== null && text().search(sought) >= 0;

/** The texts that hold a word which is shown nowhere else. @param {() => string[]} texts */
export const holdingMissed = (texts) => (missed ? [...new Set(texts())].filter((text) => missed && text.search(missed) >= 0) : []);

/** The text as it is shown, with the first hits of each word marked. @param {string} written */
export function marked(written) {
  const text = spelledOut(written);
  /** @type {(string | HTMLElement)[]} */
  const runs = [];
  const marks = new Map();
  let from = 0;
  for (const { 0: word, index } of sought ? text.matchAll(sought) : []) {
    if (marks.set(word, (marks.get(word) ?? 0) + 1).get(word) > MOST_MARKS) continue;
    runs.push(text.slice(from, index), h("mark.hit", word));
    from = index + word.length;
  }
  return [...runs, text.slice(from)];
}

/** Those of the words that an element shows. @param {Element} element @param {string[]} words */
export function wordsFoundIn(element, words) {
  const hits = [...element.querySelectorAll(".hit")].map((mark) => mark.textContent.toLowerCase()).join(" ");
  return words.filter((word) => hits.includes(word));
}
