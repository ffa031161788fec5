// Cases by variant. A row opens on its trials, with the reasons that they failed for.

import { fold, h, lazyList, link, set, styled } from "./dom.js";
import { reasons } from "./findings.js";
import { chip, plural, toneOf, words } from "./format.js";
import { acceptedDiffLink, traceLink } from "./links.js";
import { prose } from "./text.js";
/** @import { Case, Source, Suite, Trial } from "./shapes.js" */

/** One case under each variant, with its most pressing group. @typedef {{cells: Case[], group: number}} GridRow */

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

/** The rows that the reader has opened, which stay open when they come back from a trace. */
const openRows = new Set();

/** In the suite's order. @param {Suite} suite @param {number[]} columns The variants' indices. @returns {GridRow[]} */
export function gridRows({ variants }, columns) {
  return (variants[0]?.cases ?? []).map((_, at) => {
    const cells = columns.map((column) => variants[column].cases[at]);
    return { cells, group: GROUPS.findIndex(({ has }) => cells.some(has)) };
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

/** @param {Trial} trial @param {string} title @param {Source} source */
function trialBlock(trial, title, source) {
  const [trace, accepted] = [trial.trace, trial.accepted].map((id) => (id && source.holds(id) ? id : null));
  const failed = trial.status !== "pass";
  const isQuoted = trial.findings.some(({ actual }) => actual === JSON.stringify(trial.output));
  const links = [
    trace && link(".button", traceLink(trace, failed ? trial.rounds : null), failed && trial.rounds ? `Open round ${trial.rounds}` : "Open trace"),
    trace && accepted && failed && link(".button", acceptedDiffLink(accepted, trace), "Diff against accepted"),
    !trial.trace && accepted && link(".button", traceLink(accepted), "Open the accepted trace"),
    trial.trace && !trace && h("span.dim", `Trace ${trial.trace} is not in this file`),
  ];
  return h(
    ".trial",
    h("header", chip(toneOf(trial.status), trial.status), title && h("strong", title), trial.trace && h("span.dim", plural(trial.rounds, "round")), h("span.actions", links)),
    reasons(trial),
    trial.output && !isQuoted && h("dl", h("dt", "Answer"), h("dd", prose(trial.output, "", 400))),
  );
}

/** @param {GridRow} row @param {string[]} names @param {Source} source */
function rowDetails({ cells }, names, source) {
  return cells.map(({ why, trials, standing }, column) => {
    const blocks = trials.map((trial, at) => {
      const which = trial.confirms ? "extra sample" : trials.length > 1 && `trial ${at + 1}`;
      return trialBlock(trial, [names.length > 1 && names[column], which].filter(Boolean).join(", "), source);
    });
    const saysMore = why && standing !== "failed" && trials.every(({ problem }) => !problem);
    return h(".variant-trials", saysMore && h("p.why", why), blocks);
  });
}

/** @param {Suite} suite @param {number[]} columns @param {GridRow[]} rows @param {Source} source */
export function grid(suite, columns, rows, source) {
  const names = columns.map((column) => suite.variants[column].name);
  /** @param {GridRow} row */
  const build = (row) => {
    const { name } = row.cells[0];
    const key = JSON.stringify([suite.name, name, names]);
    const why = gist(row, names) ?? "";
    const summary = [h("span.name", name), ...row.cells.map((cell) => h("span", cellChip(cell))), set(h("span.gist", why), { title: why })];
    const details = fold(".case", summary, () => rowDetails(row, names, source), openRows.has(key));
    details.firstElementChild?.classList.add("cells", "stop");
    details.addEventListener("toggle", () => (details.open ? openRows.add(key) : openRows.delete(key)));
    return details;
  };
  const header = h(".cells.heading", h("span", "Case"), names.map((name) => set(h("span.variant", name), { title: name })), h("span.gist", "Why"));
  return styled(h(".card.table.grid", header, lazyList(rows, build, { batch: 100, height: 39 }).node), { variants: names.length });
}
