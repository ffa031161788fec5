// A view of a replay, which is drawn again whenever its files change.

import { emptyState, fill, h, set } from "./dom.js";
import { notePlace } from "./kept.js";
/** @import { Child } from "./dom.js" */
/** @import { Replayed, Scope, Source, View } from "./shapes.js" */

/** How to find the place at which each view was last left. @type {Map<Scope, (view: Element) => void>} */
const placesLeft = new Map();

export const noSuites = () =>
  emptyState("No suites here", "This view replays the suites beside the traces, offline.", [
    ["evalharness init", "Write a starter suite"],
    ["evalharness view --suite PATH", "Replay suites from elsewhere"],
  ]);

/** @param {Source} source @param {Scope} scope @param {string} title @param {(replayed: Replayed) => Child} draw
 * @returns {Promise<View>} */
export async function replayedView(source, scope, title, draw) {
  const body = h("");
  const node = h(".replayed", set(h("p.replaying", "Files have changed. Replaying…"), { role: "status" }), body);
  /** @type {Promise<Replayed> | null} */
  let asked = null;
  let drawn = "";

  async function refresh() {
    const latest = source.replayed(scope);
    if (latest === asked) return;
    asked = latest;
    set(node, { "aria-busy": "true" });
    // An old verdict must not outlast a replay that failed.
    const replayed = await latest.catch((error) => ({ run: null, comparisons: [], left_out: [String(error.message)], lone: [], notes: [] }));
    if (latest !== asked) return;
    // A file never changes, and may be large.
    const json = source.watch ? JSON.stringify(replayed) : "file";
    if (json !== drawn) {
      const findPlace = node.isConnected ? notePlace(body) : null;
      fill(body, draw(replayed));
      findPlace?.(body);
      drawn = json;
    }
    // A file may have changed during this replay, and then another is due.
    if (latest === source.replayed(scope)) node.removeAttribute("aria-busy");
  }

  await refresh();
  return {
    title,
    node,
    refresh,
    shown() {
      placesLeft.get(scope)?.(body);
      refresh();
    },
    left: () => placesLeft.set(scope, notePlace(body)),
  };
}
