// Where the reader is in a column of cards.

/** How far down the window a card must reach to be the one that is read. */
const READING_LINE = 130;
export const TOP_BAR_PIXELS = 48;

/** The card at the top of the window. @param {HTMLElement} list */
function cardInView(list) {
  const cards = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(":scope > .batch > *")]);
  return cards.find((card) => card.getBoundingClientRect().bottom > READING_LINE) ?? cards.at(-1);
}

/** The index of the card that a key acts on: the current one, until it is scrolled away. @param {HTMLElement} list */
export function cardAtHand(list) {
  const [current, inView] = [/** @type {HTMLElement | null} */ (list.querySelector(".current")), cardInView(list)];
  const top = current?.getBoundingClientRect().top ?? NaN;
  const card = top >= TOP_BAR_PIXELS && top < innerHeight ? current : inView;
  return { index: Number(card?.dataset.index ?? -1), isCurrent: card === current };
}

/** The keys that step through the cards. After a scroll, the first press takes the card in view.
 * @param {HTMLElement} list @param {(index: number) => void} select */
export function steppingKeys(list, select) {
  /** @param {number} by */
  const step = (by) => () => {
    const { index, isCurrent } = cardAtHand(list);
    select(Math.max(0, isCurrent ? index + by : index));
  };
  return { j: step(1), k: step(-1) };
}

/** Makes a change to the page, and leaves the card in view where it was. @param {HTMLElement} list @param {() => void} change */
export function keepingPlace(list, change) {
  const card = cardInView(list);
  const top = card?.getBoundingClientRect().top ?? 0;
  change();
  const same = list.querySelector(`:scope > .batch > [data-index="${card?.dataset.index}"]`);
  if (same && scrollY > 0) scrollBy(0, same.getBoundingClientRect().top - top);
}

/** Scrolls to an element, within its box or fold too, unless it is in sight. @param {Element | null | undefined} element */
export function bringIntoSight(element) {
  if (!element) return;
  for (let closed; (closed = element.closest("details:not([open]) > .inside")?.parentElement); ) closed.toggleAttribute("open");
  const [{ left, top, height }] = element.getClientRects();
  const isSeen = top + height < innerHeight - TOP_BAR_PIXELS && element.contains(document.elementFromPoint(left + 1, top + height / 2));
  if (!isSeen) element.scrollIntoView({ block: "center" });
}
