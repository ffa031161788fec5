// The page's addresses. All of them are fragments, so they work in a report file too.

/** @param {string} id @param {number | null} [round] */
export const traceLink = (id, round) => `#/trace/${encodeURIComponent(id)}${round ? `/round/${round}` : ""}`;

/** @param {string} a @param {string} b */
export const diffLink = (a, b) => `#/diff/${encodeURIComponent(a)}/${encodeURIComponent(b)}`;

/** @param {string} accepted @param {string} now */
export const acceptedDiffLink = (accepted, now) => `${diffLink(accepted, now)}?accepted`;

/** @param {string} without @param {string} withIt */
export const causeDiffLink = (without, withIt) => `${diffLink(without, withIt)}?cause`;

/** @param {string} fragment */
export function parseRoute(fragment) {
  const [path, query] = fragment.replace(/^#?\/?/, "").split("?");
  return { path: path.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
}

/** Keeps a view's search or filter in the address, with no new entry in the history.
 * @param {string} view @param {Record<string, string>} values */
export function rememberQuery(view, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  history.replaceState(null, "", `#/${view}${query && "?"}${query}`);
}

/** @param {string} id @param {number} round @param {string | null} db */
export function forkCommand(id, round, db) {
  /** @param {string} word */
  const quoted = (word) => (/^[\p{L}\p{N}_./:@=+,-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return `evalharness fork ${quoted(id)} --round ${round}${db ? ` --db ${quoted(db)}` : ""}`;
}
