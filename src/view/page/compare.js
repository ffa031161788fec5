// The Compare view: cost against pass rate, beside the ranking.

import { emptyState, h, svg } from "./dom.js";
import { plural } from "./format.js";
import { grid, gridRows } from "./grid.js";
import { noSuites, noticeList, offerReplay, remarkList, unmeasuredNotices } from "./run.js";
/** @import { Source, Suite, View } from "./shapes.js" */

const PLOT = { width: 440, height: 320, left: 46, right: 416, top: 30, bottom: 274 };
const SERIES_COLOURS = 6;

/** @param {number} rank From 0. */
const series = (rank) => `series-${rank % SERIES_COLOURS}`;

/** @param {Suite} suite */
function plot({ order, plot: { axis, ticks, points } }) {
  if (points.length === 0) return h("figure.plot.card", emptyState("Nothing to plot", "A variant needs a known cost, and every trial measured."));
  const { width, height, left, right, top, bottom } = PLOT;
  const x = (/** @type {number} */ place) => left + place * (right - left);
  const y = (/** @type {number} */ rate) => bottom - rate * (bottom - top);
  const frontier = points.filter((point) => point.frontier).sort((one, other) => one.x - other.x);
  const marks = points.map(({ title, rank, x: place, pass_rate, interval: [low, high], frontier }) =>
    svg("g", { class: `point ${series(rank)}${frontier ? " on-frontier" : ""}` },
      svg("title", {}, title),
      svg("path", { d: `M${x(place) - 4} ${y(low)}h8m-4 0V${y(high)}m-4 0h8` }),
      svg("circle", { cx: x(place), cy: y(pass_rate), r: 9 }),
      svg("text", { x: x(place), y: y(pass_rate) + 4 }, rank + 1)));
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Pass rate against cost per task; the table has the same figures" },
    [0, 0.25, 0.5, 0.75, 1].map((rate) => [
      svg("path", { class: "rule", d: `M${left} ${y(rate)}H${right}` }),
      svg("text", { x: left - 8, y: y(rate) + 4, "text-anchor": "end" }, `${rate * 100}%`),
    ]),
    ticks.map((tick) => svg("text", { x: x(tick.x), y: bottom + 18, "text-anchor": "middle" }, tick.label)),
    svg("text", { class: "title", x: 8, y: 14 }, "Pass rate"),
    svg("text", { class: "title", x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, axis),
    svg("polyline", { class: "frontier", points: frontier.map(({ x: place, pass_rate }) => `${x(place)},${y(pass_rate)}`).join(" ") }),
    marks.reverse(),
  );
  const absent = order.length - points.length;
  const caption = "Filled points are the frontier: nothing is both better and cheaper. Whiskers are 95% intervals.";
  return h("figure.plot.card", chart, h("figcaption", caption, absent > 0 && ` Not shown: ${plural(absent, "variant")} with no known cost or score.`));
}

/** A column for each variant, so that a few of them fit beside the plot. @param {Suite} suite */
function rankingTable({ ranking: { header, rows } }) {
  const names = rows.map(([name], rank) => h("th", h(`span.badge.${series(rank)}`, rank + 1), name));
  const figures = header.slice(1).map((label, at) => h("tr", h("th", label.replace(/^p\d+$/, "latency $&")), rows.map((row) => h("td", row[at + 1]))));
  return h(".ranking.card", h("table", h("thead", h("tr", h("td"), names)), h("tbody", figures)));
}

/** @param {Suite} suite @param {Source} source */
function comparison(suite, source) {
  const rows = gridRows(suite, suite.order);
  const disputed = suite.disagreements.map((at) => rows[at]);
  return h(
    "section.comparison",
    h("header.verdict", h("h1", suite.ranking.title)),
    h(".beside", plot(suite), rankingTable(suite)),
    disputed.length > 0 && [h("h2.section", `They disagree on ${plural(disputed.length, "case")}`), grid(suite, suite.order, disputed, source)],
  );
}

/** @param {Source} source @returns {Promise<View>} */
export async function compareView(source) {
  const { run, left_out } = await source.replayed("comparison");
  if (!run) return { title: "Compare", node: noSuites(left_out) };
  const suites = run.suites.filter((suite) => suite.variants.length > 1);
  const node = suites.length > 0
    ? h("", suites.map((suite) => comparison(suite, source)), noticeList(unmeasuredNotices(run), left_out), remarkList(run.ranking_remarks))
    : emptyState("Nothing to compare yet", "This view needs a suite with two models or variants.", [
      [`evalharness compare --model A --model B --record${source.watch ? "" : " -o report.html"}`, "Record two models"],
    ]);
  return { title: "Compare", node, refresh: offerReplay(node) };
}
