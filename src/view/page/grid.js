// Cases by variant. A row opens on its trials, with the reasons that they failed for.

import { caseDetails } from "./case.js";
import { h, set, styled } from "./dom.js";
import { chip, toneOf, words } from "./format.js";
import { keptFold, keptList } from "./kept.js";
import { marked } from "./sought.js";
/** @import { Case, Source, Suite } from "./shapes.js" */

/** One case under each variant, with its most pressing group. @typedef {{input: string, cells: Case[], group: number}} GridRow */

/** With more variants, a row wraps and names each, as it does in a narrow window. */
const MOST_COLUMNS = 5;

/** Most pressing first. @type {{key: string, label: string, has: (cell: Case) => boolean}[]} */
export const GROUPS = [
  { key: "regressed", label: "Regressed", has: (cell) => cell.standing === "regressed" },
  { key: "stale", label: "Stale", has: (cell) => cell.trials.some(({ status }) => status === "stale") },
  { key: "error", label: "In error", has: (cell) => cell.trials.some(({ status }) => status === "error") },
  { key: "missing", label: "Missing", has: (cell) => cell.trials.some(({ status }) => status === "missing") },
  { key: "failing", label: "Failing", has: (cell) => cell.standing !== "regressed" && cell.trials.some(({ status }) => status === "fail") },
  { key: "improved", label: "Improved", has: (cell) => cell.standing === "improved" },
  { key: "passing", label: "Passing", has: (cell) => cell.trials.length > 0 && cell.trials.every(({ status }) => status === "pass") },
  { key: "skipped", label: "Skipped", has: (cell) => cell.standing === "skipped" },
];

/** In the suite's order. @param {Suite} suite @param {number[]} columns The variants' indices. @returns {GridRow[]} */
export function gridRows({ variants, inputs }, columns) {
  return inputs.map((input, at) => {
    const cells = columns.map((column) => variants[column].cases[at]);
    return { input, cells, group: GROUPS.findIndex(({ has }) => cells.some(has)) };
  });
}

/** @param {Case} cell */
function cellChip({ standing, trials }) {
  const counted = trials.filter((trial) => !trial.confirms);
  const score = counted.length > 1 ? ` ${counted.filter(({ status }) => status === "pass").length}/${counted.length}` : "";
  switch (standing) {
    case "regressed": return h("span.chip.bad.solid", `regressed${score}`);
    case "unmeasured": return chip("warn", trials.find(({ status }) => toneOf(status) === "warn")?.status ?? "in doubt");
    case "passed": return chip("good", `pass${score}`);
    case "improved": return chip("good", `improved${score}`);
    case "failed": return chip("bad", `fail${score}`);
    case "known_failure": return chip("bad", `known failure${score}`);
    case "skipped": return chip("plain", standing);
    default: return chip("warn", words(standing) + score);
  }
}

/** Why the row's most pressing cell is so. @param {GridRow} row @param {string[]} names */
function gist({ cells, group }, names) {
  const column = cells.findIndex(GROUPS[group].has);
  const cell = cells[column];
  const trial = cell.trials.find(({ status }) => status !== "pass");
  const why = trial?.problem ?? (trial?.findings[0] ? `expected: ${trial.findings[0].expected}` : cell.why);
  return why && names.length > 1 ? `${why} (${names[column]})` : why;
}

/** @param {Suite} suite @param {number[]} columns @param {GridRow[]} rows @param {Source} source */
export function grid(suite, columns, rows, source) {
  const names = columns.map((column) => suite.variants[column].name);
  const keys = rows.map(({ cells }) => JSON.stringify([suite.name, cells[0].name, names.toSorted()]));
  /** @param {string} key @param {number} at */
  const build = (key, at) => {
    const row = rows[at];
    const { name, tags = [] } = row.cells[0];
    const why = gist(row, names) ?? "";
    const summary = [
      h("span.subject", h("span", h("span.name", marked(name)), tags.map((tag) => h("span.tag", marked(tag)))), row.input !== name && h("span.opening", marked(row.input.slice(0, 200)))),
      ...row.cells.map((cell, column) => h("span.outcome", names.length > 1 && h("span.whose", names[column]), cellChip(cell))),
      set(h("span.gist", marked(why)), { title: why }),
    ];
    const details = keptFold(key, ".case", summary, () => caseDetails(key, row, names, source));
    details.firstElementChild?.classList.add("cells", "stop");
    return details;
  };
  const header = h(".cells.heading", h("span", "Case"), names.map((name) => set(h("span.variant", name), { title: name })), h("span.gist", "Why"));
  const kind = names.length > MOST_COLUMNS ? ".several.crowded" : names.length > 1 ? ".several" : "";
  return styled(h(`.card.table.grid${kind}`, header, keptList(keys, build)), { variants: names.length });
}
