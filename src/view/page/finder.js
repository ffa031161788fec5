// The search within a trace: its box, and the way from one place to the next.

import { button, fill, h, searchBox, set } from "./dom.js";
import { count } from "./format.js";

export const TYPING_MS = 120;

/** @param {string} first
 * @param {(search: string) => number[]} find Marks the words, and gives the cards that hold them.
 * @param {(card: number) => void} go */
export function finder(first, find, go) {
  let [search, at, typing] = [first, 0, 0];
  /** @type {number[]} */
  let places = [];
  const tally = set(h("span.tally.dim"), { role: "status" });
  const box = searchBox("Search this trace", search, (text) => {
    search = text;
    clearTimeout(typing);
    typing = setTimeout(() => box.isConnected && begin(), TYPING_MS);
  });
  const turners = /** @type {const} */ ([["↑", "Previous match (N)", -1], ["↓", "Next match (n)", 1]]).map(([sign, label, by]) =>
    set(button(".quiet", () => turn(by), sign), { title: label, "aria-label": label }));

  /** @param {number[]} found */
  function show(found) {
    [places, at] = [found, Math.max(0, found.indexOf(places[at]))];
    fill(tally, search.trim() && (places.length > 0 ? `${count(at + 1)} of ${count(places.length)}` : "No match"));
    turners.forEach((turner) => (turner.hidden = places.length < 2));
  }

  /** @param {number} by */
  function turn(by) {
    if (places.length === 0) return;
    at = (at + by + places.length) % places.length;
    show(places);
    go(places[at]);
  }

  /** @param {number} [card] Where to start, if it matches. */
  function begin(card = NaN) {
    [places, at, typing] = [[card], 0, 0];
    show(find(search));
    if (Number.isNaN(card) || places.includes(card)) turn(0);
  }

  box.addEventListener("keydown", (event) => {
    if (event.isComposing || event.key !== "Enter") return;
    event.stopPropagation();
    clearTimeout(typing);
    if (typing) begin();
    else turn(event.shiftKey ? -1 : 1);
  });
  return { node: h(".finder", box, tally, turners), begin, turn, show };
}
