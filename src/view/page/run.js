// The Run view: the verdict, the figures against the baseline, and every case.

import { causeCard } from "./causes.js";
import { button, emptyState, fill, h, searchBox, set } from "./dom.js";
import { chip, count, hasEveryWord, toneOf } from "./format.js";
import { GROUPS, grid, gridRows } from "./grid.js";
import { keptFold } from "./kept.js";
import { parseRoute, rememberQuery } from "./links.js";
import { leftOutList, noteList, noticeList, remarkList } from "./notices.js";
import { noSuites, replayedView } from "./replayed.js";
import { breakdowns } from "./tables.js";
/** @import { GridRow } from "./grid.js" */
/** @import { Reading, Run, Source, Suite, Variant } from "./shapes.js" */

/** The most pressing first. */
const VERDICTS = ["fail", "incomplete", "pass"];
const FOLDED_PASSES = 3;

/** @param {Reading} reading */
function readingTile({ name, value, change, against, trend }) {
  return h(".reading", h("dt", name), h("dd.value", value), h("dd.against", change && [h(`strong.${trend}`, change), " "], against));
}

/** @param {Suite} suite @param {Variant} variant @param {boolean} gate */
function variantCard(suite, { name, verdict, label, counts, figures, failures }, gate) {
  const tally = Object.entries(counts).filter(([, number]) => number > 0).map(([status, number]) => `${count(number)} ${status}`);
  const isRun = tally.length > 0;
  const noFigures = isRun ? "There are no figures until every trial is measured." : "No case of it was run.";
  return h(
    `section.variant-card.card${gate ? "" : ".ungated"}`,
    h("header", h("h2", suite.name, gate && chip(verdict === "pass" && !isRun ? "plain" : toneOf(verdict), label.toLowerCase())), h("p", name), h("p.dim", tally.join(", "))),
    figures.length > 0 ? h("dl.readings", figures.map(readingTile)) : h("p.unmeasured", noFigures),
    failures.map((failure) => h("p.suite-failure", failure)),
  );
}

/** @param {GridRow} row */
function searchable({ input, cells }) {
  const trials = cells.flatMap((cell) => cell.trials);
  const found = trials.flatMap((trial) => trial.findings).map(({ expected, actual }) => `${expected} ${actual}`);
  return [cells[0].name, ...(cells[0].tags ?? []), input, ...trials.map((trial) => `${trial.output} ${trial.problem ?? ""}`), ...found].join(" ");
}

/** @param {GridRow} row */
const tagsOf = ({ cells }) => cells[0].tags ?? [];

/** @param {string[]} tags @param {string} chosen @param {(tag: string) => void} changed */
function tagMenu(tags, chosen, changed) {
  const menu = /** @type {HTMLSelectElement} */ (h("select", new Option("Any tag", ""), tags.map((tag) => new Option(tag, tag))));
  menu.value = chosen;
  menu.addEventListener("change", () => changed(menu.value));
  return set(menu, { "aria-label": "Tag" });
}

/** The grids, under their filters and search. @param {Run} run @param {Source} source */
function caseBrowser(run, source) {
  const { query } = parseRoute(location.hash);
  const wanted = { show: query.get("show") ?? "", tag: query.get("tag") ?? "", search: query.get("search") ?? "" };
  const suites = run.suites.map((suite) => {
    const columns = [...suite.variants.keys()];
    return { suite, columns, rows: gridRows(suite, columns).sort((one, other) => one.group - other.group) };
  });
  const everyRow = suites.flatMap(({ rows }) => rows);
  const choices = [{ key: "", label: "All", has: () => true }, ...GROUPS]
    .filter(({ key, has }) => key === wanted.show || everyRow.some((row) => row.cells.some(has)))
    .map((group) => ({ ...group, size: h("span.dim") }));
  const buttons = choices.map(({ key, label, size }) => button("", () => choose({ show: key }), label, size));
  const tags = [...new Set([...everyRow.flatMap(tagsOf), wanted.tag])].filter(Boolean).sort();
  const grids = h("");

  function draw() {
    const { show, tag, search } = wanted;
    const chosen = choices.find(({ key }) => key === show) ?? choices[0];
    const isTagged = (/** @type {GridRow} */ row) => !tag || tagsOf(row).includes(tag);
    choices.forEach(({ size, has }, at) => {
      set(buttons[at], { "aria-pressed": String(choices[at] === chosen) });
      fill(size, count(everyRow.filter((row) => isTagged(row) && row.cells.some(has)).length));
    });
    const shown = suites.flatMap(({ suite, columns, rows }) => {
      const kept = rows.filter((row) => isTagged(row) && row.cells.some(chosen.has) && (!search || hasEveryWord(`${suite.name}/${searchable(row)}`, search)));
      return kept.length > 0 ? [[suites.length > 1 && h("h2.section", suite.name), grid(suite, columns, kept, source)]] : [];
    });
    fill(grids, shown.length > 0 ? shown : emptyState("No case matches", "The search looks at names, tags, inputs, answers and failed checks."));
  }

  /** @param {Partial<typeof wanted>} change */
  function choose(change) {
    rememberQuery("run", Object.assign(wanted, change));
    draw();
  }

  draw();
  const filters = h(".choices", buttons, tags.length > 0 && tagMenu(tags, wanted.tag, (tag) => choose({ tag })));
  return [h(".toolbar", filters, searchBox("Search cases", wanted.search, (search) => choose({ search }))), grids];
}

/** Within a suite, those that fail first. Many that pass are folded away from one that does not. @param {Run} run */
function variantCards({ suites, gate }) {
  const weight = (/** @type {Variant} */ { verdict }) => VERDICTS.indexOf(verdict);
  const all = suites.flatMap((suite) => suite.variants.toSorted((one, other) => weight(one) - weight(other)).map((variant) => ({ suite, variant })));
  /** @param {typeof all} some */
  const cards = (some) => some.map(({ suite, variant }) => variantCard(suite, variant, gate));
  const passing = all.filter(({ variant }) => variant.label === "pass");
  if (!gate || passing.length < FOLDED_PASSES) return cards(all);
  const others = all.filter((each) => !passing.includes(each));
  return [...cards(others), keptFold("passing", ".passing", `${count(passing.length)} pass the gate`, () => cards(passing), others.length === 0)];
}

/** @param {string} tone @param {string} label @param {string} headline */
const verdictHeading = (tone, label, headline) => h("header.verdict", h(`span.label.${tone}`, label), h("h1", headline));

/** @param {Source} source */
export function runView(source) {
  return replayedView(source, "run", "Run", ({ run, left_out, notes }) => {
    if (!run && left_out.length === 0) return noSuites();
    if (!run) return [verdictHeading("warn", "NOT RUN", "There is no verdict"), leftOutList(left_out)];
    return [
      verdictHeading(toneOf(run.verdict), run.label, run.headline),
      source.caveats.map((caveat) => h("p.caveat", caveat)),
      leftOutList(left_out),
      run.suites.flatMap((suite) => suite.causes.map((cause) => causeCard(cause, source))),
      variantCards(run),
      noticeList(run.notices),
      noteList(notes),
      breakdowns(run),
      caseBrowser(run, source),
      remarkList(run.remarks),
    ];
  });
}
