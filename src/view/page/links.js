// The page's addresses. All of them are fragments, so they work in a report file too.

/** @param {string} id @param {number | null} [round] */
export const traceLink = (id, round) => `#/trace/${encodeURIComponent(id)}${round ? `/round/${round}` : ""}`;

/** A trace, opened where it holds the words. @param {string} id @param {string} search */
export const foundLink = (id, search, round = 0) => traceLink(id, round) + (search && `?${new URLSearchParams({ search })}`);

/** @param {string} condition */
export const whereLink = (condition) => `#/traces?${new URLSearchParams({ where: condition })}`;

/** The list, with one side of a diff picked. @param {string} id */
export const pickLink = (id) => `#/traces?${new URLSearchParams({ pick: id })}`;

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
 * @param {string} view @param {Record<string, string | string[]>} values */
export function rememberQuery(view, values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().filter(Boolean).map((each) => [name, each]));
  const query = new URLSearchParams(pairs).toString();
  history.replaceState(null, "", `#/${view}${query && "?"}${query}`);
}

/** @param {string} id @param {number} round @param {string | null} db */
export function forkCommand(id, round, db, model = "") {
  /** @param {string} word */
  const quoted = (word) => (/^[\p{L}\p{N}_./:@=+,-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return `evalharness fork ${quoted(id)} --round ${round}${model && ` --model ${quoted(model)}`}${db ? ` --db ${quoted(db)}` : ""}`;
}
