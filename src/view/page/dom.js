// Builds elements. A string only ever becomes a text node, so nothing in a trace can be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */

/** Characters that show as nothing, or reorder the text around them. */
const UNSEEN_CHARACTER = /[^\P{Cc}\t\n\r]|\r(?!\n|$)|[\p{Bidi_Control}\u200b\u2060\ufeff\u{e0000}-\u{e007f}]/gu;

/** The text with its unseen characters spelled out. @param {string} text */
export function spelledOut(text) {
  return text.replace(UNSEEN_CHARACTER, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    return code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`;
  });
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  const batch = document.createDocumentFragment();
  for (const child of children.flat(2)) {
    if (child || child === 0) batch.append(child instanceof Node ? child : spelledOut(String(child)));
  }
  parent.replaceChildren(batch);
}

/** @param {string} selector A tag with its classes: `span.chip.pass`. @param {Child[]} children */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  fill(element, ...children);
  return element;
}

/**
 * @template {Element} E
 * @param {E} element @param {Record<string, string | number>} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  fill(element, ...children);
  return element;
}

/** @param {string} classes @param {string} href A fragment from links.js. @param {Child[]} children */
export function link(classes, href, ...children) {
  return set(h(`a${classes}`, ...children), { href });
}

/** @param {string} classes @param {(button: HTMLElement) => void} act @param {Child[]} children */
export function button(classes, act, ...children) {
  const element = h(`button${classes}`, ...children);
  element.addEventListener("click", () => act(element));
  return element;
}

/** Sets custom properties, since the page's policy forbids `style` attributes.
 * @param {HTMLElement} element @param {Record<string, string | number>} properties */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @type {WeakMap<Element, () => void>} */
const unbuilt = new WeakMap();

/** @param {Element} details */
function buildFold(details) {
  unbuilt.get(details)?.();
  unbuilt.delete(details);
}

/** Opens the folds that are open in the element that this one replaces. @param {Element} old @param {Element} element */
function openAsIn(old, element) {
  /** @param {Element} details */
  const title = (details) => details.firstElementChild?.textContent;
  for (const opened of old.querySelectorAll("details[open]")) {
    const same = [...element.querySelectorAll("details")].find((each) => !each.open && title(each) === title(opened));
    if (same) buildFold(set(same, { open: "" }));
  }
}

/** A disclosure whose body is built when it is first open.
 * @param {string} classes @param {Child} summary @param {() => Child} body */
export function fold(classes, summary, body, open = false) {
  const inside = h(".inside");
  const details = /** @type {HTMLDetailsElement} */ (h(`details${classes}`, h("summary", summary), inside));
  details.open = open;
  if (open) fill(inside, body());
  else unbuilt.set(details, () => fill(inside, body()));
  details.addEventListener("toggle", () => buildFold(details), { once: true });
  return details;
}

/**
 * A long list that is built a batch at a time, as each nears the window.
 * @template T
 * @param {T[]} items @param {(item: T, index: number) => HTMLElement} build
 * @param {{batch: number, height: number}} sizes Items in a batch, and a guess at one's height in pixels.
 */
export function lazyList(items, build, { batch, height }) {
  const node = h("");
  const batches = /** @type {HTMLCollectionOf<HTMLElement>} */ (node.children);
  /** @param {number} index */
  const make = (index) => set(build(items[index], index), { "data-index": index });
  /** @param {number} at */
  const indices = (at) => items.slice(at * batch, (at + 1) * batch).map((_, offset) => at * batch + offset);
  /** @param {number} at */
  const realise = (at) => {
    if (!batches[at] || batches[at].firstChild) return;
    observer.unobserve(batches[at]);
    fill(batches[at], indices(at).map(make));
  };
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { isIntersecting, target } of entries) if (isIntersecting) realise([...batches].findIndex((each) => each === target));
    },
    { rootMargin: "800px" },
  );
  /** Takes other items. An element stays as it is if it is the same, and else keeps its open folds.
   * @param {T[]} newer @param {(index: number) => boolean} isSame */
  function update(newer, isSame, keepsFolds = true) {
    items = newer;
    while (batches.length > Math.ceil(items.length / batch)) node.lastChild?.remove();
    while (batches.length < Math.ceil(items.length / batch)) observer.observe(node.appendChild(h(".batch")));
    for (const [at, each] of [...batches].entries()) {
      const [wanted, old] = [indices(at), [...each.children]];
      styled(each, { height: `${wanted.length * height}px` });
      old.slice(wanted.length).forEach((element) => element.remove());
      for (const [offset, index] of old.length > 0 ? wanted.entries() : []) {
        if (!old[offset]) each.append(make(index));
        else if (!isSame(index)) old[offset].replaceWith(make(index));
        if (old[offset]?.parentNode === null && keepsFolds) openAsIn(old[offset], each.children[offset]);
      }
    }
    realise(0);
  }
  update(items, () => true);
  return {
    node,
    update,
    /** The item's element. Its neighbours are built too, so that it stays put once scrolled to. @param {number} index */
    reveal(index) {
      const at = Math.floor(index / batch);
      [at - 1, at, at + 1].forEach(realise);
      return /** @type {HTMLElement | undefined} */ (batches[at]?.children[index % batch]);
    },
  };
}

/** @param {string} label @param {() => string | null} text Null if there is nothing to copy after all. */
export function copyButton(label, text, title = text() ?? "") {
  const copy = button(".small", async () => {
    const copied = text();
    if (copied === null) return;
    try {
      await navigator.clipboard.writeText(copied);
      fill(copy, "Copied");
      setTimeout(() => fill(copy, label), 1500);
    } catch {
      // A report that is served over plain HTTP has no clipboard.
      prompt("Copy this:", copied);
    }
  }, label);
  return set(copy, { title });
}

/** @param {string} placeholder @param {string} value @param {(text: string) => void} changed */
export function searchBox(placeholder, value, changed) {
  const input = /** @type {HTMLInputElement} */ (h("input"));
  input.addEventListener("input", () => changed(input.value));
  return set(input, { type: "search", placeholder, value, "aria-label": placeholder, spellcheck: "false" });
}

/** @param {string} heading @param {Child} advice @param {[command: string, effect: string][]} commands */
export function emptyState(heading, advice, commands = []) {
  const rows = commands.map(([command, effect]) => [h("dt", h("code", command)), h("dd", effect)]);
  return h(".empty", h("h2", heading), h("p", advice), rows.length > 0 && h("dl", rows));
}
