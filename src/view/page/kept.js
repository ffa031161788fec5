// Keeps what the reader of a run has unfolded, and their place, through a redraw or a visit to another view.

import { fold, lazyList, set } from "./dom.js";
import { TOP_BAR_PIXELS } from "./place.js";
/** @import { Child } from "./dom.js" */

/** Whether each fold that the reader has clicked is open. @type {Map<string, boolean>} */
const foldChoices = new Map();
/** Builds a list's row, if it has one of that key. @type {WeakMap<Element, (key: string) => void>} */
const rowBuilders = new WeakMap();

/** @param {string} key @param {string} classes @param {Child} summary @param {() => Child} body */
export function keptFold(key, classes, summary, body, open = false) {
  const details = fold(classes, summary, body, foldChoices.get(key) ?? open);
  details.firstElementChild?.addEventListener("click", () => foldChoices.set(key, !details.open));
  return set(details, { "data-key": key });
}

/** A long list of such folds. @param {string[]} keys @param {(key: string, index: number) => HTMLElement} build */
export function keptList(keys, build) {
  const { node, reveal } = lazyList(keys, build, { batch: 100, height: 59 });
  node.className = "kept";
  rowBuilders.set(node, (key) => reveal(keys.indexOf(key)));
  return node;
}

/** @param {Element | null} element */
const foldKey = (element) => element?.closest("[data-key]")?.getAttribute("data-key") ?? "";

/** @param {Element} view @param {string} key */
function keyedFold(view, key) {
  for (const list of view.querySelectorAll(".kept")) rowBuilders.get(list)?.(key);
  return view.querySelector(`[data-key="${CSS.escape(key)}"]`);
}

/** Notes the reader's place and focus. @param {Element} view
 * @returns {(later: Element) => void} Finds them again in a later drawing of the view. */
export function notePlace(view) {
  const [focused, top] = [view.contains(document.activeElement) ? document.activeElement : null, scrollY];
  const inSight = [...view.querySelectorAll("[data-key]")].filter((each) => {
    const box = each.getBoundingClientRect();
    return top > TOP_BAR_PIXELS && box.bottom > TOP_BAR_PIXELS && box.top < innerHeight;
  });
  const opened = inSight.filter((each) => each.matches(".case[open]"));
  const marks = (opened.length > 0 ? opened : inSight).map((each) => ({ key: foldKey(each), top: each.getBoundingClientRect().top }));
  const wholeTexts = [...view.querySelectorAll("[data-key] .prose.whole + .more")].map((more) =>
    ({ key: foldKey(more), at: [...(more.closest("[data-key]")?.querySelectorAll(".more") ?? [])].indexOf(more) }));

  return (later) => {
    for (const { key, at } of wholeTexts) keyedFold(later, key)?.querySelectorAll(".more")[at]?.dispatchEvent(new Event("click"));
    const successor = focused?.matches("input, select") ? later.querySelector(focused.tagName) : keyedFold(later, foldKey(focused))?.firstElementChild;
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
    if (successor instanceof HTMLInputElement && focused instanceof HTMLInputElement) {
      successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
    }
    const found = marks.map(({ key }) => keyedFold(later, key));
    scrollTo(0, top);
    // A row whose verdict has changed moves far, and the reader stays with its neighbours.
    const shifts = found.flatMap((each, at) => (each ? [each.getBoundingClientRect().top - marks[at].top] : []));
    scrollBy(0, shifts.sort((one, other) => Math.abs(one) - Math.abs(other))[0] ?? 0);
  };
}
