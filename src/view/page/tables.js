// One of the terminal's tables. In a narrow window each row becomes a block, so that nothing scrolls out of sight.

import { h, set } from "./dom.js";
import { keptFold } from "./kept.js";
/** @import { Child } from "./dom.js" */
/** @import { Grid, Run } from "./shapes.js" */

const MOST_OPEN_ROWS = 16;

/** @param {Grid} table @param {(text: string, row: number) => Child} [first] How to show a row's first cell. */
export function figureTable({ header, figures, rows }, first = (text) => text) {
  /** @param {number} column */
  const side = (column) => (figures.includes(column) ? ".figure" : column < figures[0] ? ".lead" : "");
  /** @param {string[]} cells @param {number} at */
  const row = ([name, ...cells], at) =>
    h("tr", h("th", first(name, at)), cells.map((cell, before) => set(h(`td${side(before + 1)}`, cell), { "data-label": header[before + 1] })));
  const heading = h("tr", header.map((label, column) => h(`th${side(column)}`, label)));
  return h(".figure-table.card", h("table", h("thead", heading), h("tbody", rows.map(row))));
}

/** The tables of graded scores and of tags. A long one starts folded. @param {Run} run */
export function breakdowns({ scores, tags, suites }) {
  return Object.entries({ Scores: scores, Tags: tags }).map(([title, table]) =>
    table && keptFold(`${title} ${suites[0]?.command}`, ".breakdown", title, () => figureTable(table), table.rows.length <= MOST_OPEN_ROWS));
}
