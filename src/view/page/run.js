// The Run view: the verdict, the figures against the baseline, and every case.

import { button, emptyState, fill, h, searchBox, set } from "./dom.js";
import { chip, count, hasEveryWord, toneOf } from "./format.js";
import { GROUPS, grid, gridRows } from "./grid.js";
import { rememberQuery } from "./links.js";
import { sentence, terminalLine } from "./text.js";
/** @import { GridRow } from "./grid.js" */
/** @import { Notice, Reading, Run, Source, Suite, Variant, View } from "./shapes.js" */

const UNMEASURED = ["STALE", "MISSING", "ERROR", "UNKNOWN"];

/** @param {Notice[]} notices @param {string[]} leftOut Why some suites were not replayed. */
export function noticeList(notices, leftOut) {
  const all = [
    ...leftOut.map((why) => {
      const [heading, ...lines] = why.split("\n");
      return { label: "NOT REPLAYED", heading, lines };
    }),
    ...notices,
  ];
  /** @param {Notice} notice */
  const block = ({ label, heading, lines }) => {
    const tone = label === "IMPROVED" ? "good" : [...UNMEASURED, "NOT REPLAYED", "NOT READ", "STOPPED"].includes(label) ? "warn" : "plain";
    return h(".notice", h("span", chip(tone, label.toLowerCase())), h("", h("p", sentence(heading)), lines.length > 0 && h(".terminal", lines.map(terminalLine))));
  };
  return all.length > 0 && h(".notices.card", all.map(block));
}

/** @param {Run} run */
export const unmeasuredNotices = (run) => run.notices.filter(({ label }) => UNMEASURED.includes(label));

/** @param {string[]} remarks */
export const remarkList = (remarks) => h("ul.remarks", remarks.map((remark) => h("li", sentence(remark))));

/** A replay is not redone under the reader's eyes; a button offers it. @param {HTMLElement} node */
export function offerReplay(node) {
  const again = button(".small", () => dispatchEvent(new HashChangeEvent("hashchange")), "Replay again");
  const offer = h("p.caveat", "The recordings have changed. ", again);
  return async () => node.prepend(offer);
}

/** @param {Reading} reading */
function readingTile({ name, value, before, change, trend }) {
  const against = before === null ? "no baseline" : trend === "same" ? "same as the baseline" : [h(`strong.${trend}`, change), ` from ${before}`];
  return h(".reading", h("dt", name), h("dd.value", value), h("dd.against", against));
}

/** @param {Suite} suite @param {Variant} variant @param {boolean} gate */
function variantCard(suite, { name, verdict, counts, figures, failures }, gate) {
  const tally = Object.entries(counts).filter(([, number]) => number > 0).map(([status, number]) => `${count(number)} ${status}`);
  return h(
    `section.variant-card.card${gate ? "" : ".ungated"}`,
    h("header", h("h2", suite.name, gate && chip(toneOf(verdict), verdict)), h("p", name), h("p.dim", tally.join(", "))),
    figures.length > 0 ? h("dl.readings", figures.map(readingTile)) : h("p.unmeasured", "There are no figures until every trial is measured."),
    failures.map((failure) => h("p.suite-failure", failure)),
  );
}

/** @param {GridRow} row */
function searchable({ cells }) {
  const trials = cells.flatMap((cell) => cell.trials);
  const found = trials.flatMap((trial) => trial.findings).map(({ expected, actual }) => `${expected} ${actual}`);
  return [cells[0].name, ...trials.map((trial) => `${trial.output} ${trial.problem ?? ""}`), ...found].join(" ");
}

/** The grids, under their filter and search. @param {Run} run @param {Source} source @param {URLSearchParams} query */
function caseBrowser(run, source, query) {
  let [search, show] = [query.get("search") ?? "", query.get("show") ?? ""];
  const suites = run.suites.map((suite) => {
    const columns = [...suite.variants.keys()];
    return { suite, columns, rows: gridRows(suite, columns).sort((one, other) => one.group - other.group) };
  });
  const everyRow = suites.flatMap(({ rows }) => rows);
  const choices = [{ key: "", label: "All", has: () => true }, ...GROUPS]
    .map((group) => ({ ...group, size: everyRow.filter((row) => row.cells.some(group.has)).length }))
    .filter(({ key, size }) => size > 0 || key === show);
  const buttons = choices.map(({ key, label, size }) => button("", () => choose(search, key), label, h("span.dim", count(size))));
  const grids = h("");

  function draw() {
    const chosen = choices.find(({ key }) => key === show) ?? choices[0];
    buttons.forEach((each, at) => set(each, { "aria-pressed": String(choices[at] === chosen) }));
    const shown = suites
      .map(({ suite, columns, rows }) => {
        const kept = rows.filter((row) => row.cells.some(chosen.has) && (!search || hasEveryWord(`${suite.name}/${searchable(row)}`, search)));
        return { suite, columns, kept };
      })
      .filter(({ kept }) => kept.length > 0)
      .sort((one, other) => one.kept[0].group - other.kept[0].group)
      .map(({ suite, columns, kept }) => [suites.length > 1 && h("h2.section", suite.name), grid(suite, columns, kept, source)]);
    fill(grids, shown.length > 0 ? shown : emptyState("No case matches", "The search looks at names, answers and failed checks."));
  }

  /** @param {string} text @param {string} key */
  function choose(text, key) {
    [search, show] = [text, key];
    rememberQuery("run", { show, search });
    draw();
  }

  draw();
  return [h(".toolbar", h(".choices", buttons), searchBox("Search cases", search, (text) => choose(text, show))), grids];
}

/** @param {string[]} leftOut */
export function noSuites(leftOut) {
  return h("", noticeList([], leftOut) || emptyState("No suites here", "This view replays the suites beside the traces, offline.", [
    ["evalharness init", "Write a starter suite"],
    ["evalharness view --suite PATH", "Replay suites from elsewhere"],
  ]));
}

/** @param {Source} source @param {URLSearchParams} query @returns {Promise<View>} */
export async function runView(source, query) {
  const { run, left_out } = await source.replayed("run");
  if (!run) return { title: "Run", node: noSuites(left_out) };
  const cards = run.suites.flatMap((suite) => suite.variants.map((variant) => variantCard(suite, variant, run.gate)));
  const node = h(
    "",
    h("header.verdict", h(`span.label.${toneOf(run.verdict)}`, run.label), h("h1", run.headline)),
    source.caveats.map((caveat) => h("p.caveat", caveat)),
    cards,
    noticeList(run.notices, left_out),
    caseBrowser(run, source, query),
    remarkList(run.remarks),
  );
  return { title: run.label, node, refresh: offerReplay(node) };
}
