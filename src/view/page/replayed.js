// A view of a replay, which is drawn again whenever its files change.

import { button, emptyState, fill, h, set } from "./dom.js";
/** @import { Child } from "./dom.js" */
/** @import { Replayed, Scope, Source, View } from "./shapes.js" */

export const noSuites = () =>
  emptyState("No suites here", "This view replays the suites beside the traces, offline.", [
    ["evalharness init", "Write a starter suite"],
    ["evalharness view --suite PATH", "Replay suites from elsewhere"],
  ]);

/** Keeps the reader's place, and the caret in a search box. @param {HTMLElement} node @param {Child} content */
function replaceInPlace(node, content) {
  const focusable = () => /** @type {HTMLElement[]} */ ([...node.querySelectorAll("input, select, .stop")]);
  const [focused, top] = [document.activeElement, scrollY];
  const place = focusable().findIndex((each) => each === focused);
  fill(node, content);
  const successor = focusable()[place];
  successor?.focus({ preventScroll: true });
  if (successor instanceof HTMLInputElement && focused instanceof HTMLInputElement) {
    successor.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  scrollTo(0, top);
}

/** @param {Source} source @param {Scope} scope @param {(replayed: Replayed) => {title: string, content: Child}} draw
 * @returns {Promise<View>} */
export async function replayedView(source, scope, draw) {
  const [body, caveat] = [h(""), h("")];
  const node = h(".replayed", set(h("p.replaying", "Files have changed. Replaying…"), { role: "status" }), caveat, body);
  let [asked, drawn, title] = [source.replayed(scope), "", ""];

  /** @param {Replayed} replayed */
  function show(replayed) {
    const again = button(".small", () => {
      source.forget?.();
      refresh();
    }, "Replay again");
    fill(caveat, replayed.caveat && h("p.caveat", replayed.caveat, " ", again));
    // A file never changes, and may be large.
    const json = source.watch ? JSON.stringify(replayed) : "file";
    if (json === drawn) return;
    const view = draw(replayed);
    [drawn, title] = [json, view.title];
    if (!node.isConnected) return fill(body, view.content);
    document.title = `${title} · evalharness`;
    replaceInPlace(body, view.content);
  }

  async function refresh() {
    const latest = source.replayed(scope);
    if (latest === asked) return;
    asked = latest;
    set(node, { "aria-busy": "true" });
    // An old verdict must not outlast a replay that failed.
    const replayed = await latest.catch((error) => ({ run: null, comparisons: [], left_out: [String(error.message)] }));
    if (latest !== asked) return;
    show(replayed);
    node.removeAttribute("aria-busy");
  }

  show(await asked);
  // The files may have changed during the first replay, when there was no view to tell.
  return { title, node, shown: refresh, refresh };
}
