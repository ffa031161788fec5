// The Compare view: which variant to take, cost against pass rate, and the ranking.

import { emptyState, h, svg } from "./dom.js";
import { plural } from "./format.js";
import { grid, gridRows } from "./grid.js";
import { commandLine, leftOutList, noteList, noticeList, remarkList } from "./notices.js";
import { noSuites, replayedView } from "./replayed.js";
import { breakdowns, figureTable } from "./tables.js";
import { sentence } from "./text.js";
/** @import { Run, Source, Suite } from "./shapes.js" */

const PLOT = { width: 440, height: 320, left: 46, right: 416, top: 30, bottom: 274, radius: 9 };
const SERIES_COLOURS = 6;

/** @param {number} rank From 0. */
const series = (rank) => `series-${rank % SERIES_COLOURS}`;

/** Where to draw each point's number so that none hides another: on the point, or else at the nearest free place.
 * @param {number[][]} places */
function spreadOut(places) {
  const { left, right, top, bottom, radius } = PLOT;
  const step = 2 * radius + 4;
  const reach = Array.from({ length: 41 }, (_, at) => (at - 20) * step);
  // Sideways first, since a point's whisker is upright.
  const moves = reach.flatMap((dx) => reach.map((dy) => [-dx, dy])).sort(([ax, ay], [bx, by]) => Math.hypot(ax, 3 * ay) - Math.hypot(bx, 3 * by));
  /** @type {number[][]} */
  const taken = [];
  /** @param {number[]} place */
  const isFree = ([x, y]) => x >= left && x <= right && y >= top && y <= bottom && taken.every(([tx, ty]) => Math.hypot(x - tx, y - ty) > 2 * radius + 2);
  for (const [x, y] of places) taken.push(moves.map(([dx, dy]) => [x + dx, y + dy]).find(isFree) ?? [x, y]);
  return taken;
}

/** @param {Suite} suite */
function plot({ order, plot: { axis, ticks, points } }) {
  if (points.length === 0) return h("figure.plot.card", emptyState("Nothing to plot", "A variant needs a known cost, and every trial measured."));
  const { width, height, left, right, top, bottom, radius } = PLOT;
  const x = (/** @type {number} */ place) => left + place * (right - left);
  const y = (/** @type {number} */ rate) => bottom - rate * (bottom - top);
  const frontier = points.filter((point) => point.frontier).sort((one, other) => one.x - other.x);
  const places = points.map((point) => [x(point.x), y(point.pass_rate)]);
  const drawn = spreadOut(places);
  const isMoved = drawn.some((place, at) => String(place) !== String(places[at]));
  const whiskers = points.map(({ rank, x: place, interval: [low, high] }, at) =>
    svg("path", { class: `whisker ${series(rank)}`, d: `M${x(place) - 4} ${y(low)}h8m-4 0V${y(high)}m-4 0h8M${places[at]}L${drawn[at]}` }));
  const marks = points.map(({ title, rank, frontier }, at) =>
    svg("g", { class: `point ${series(rank)}${frontier ? " on-frontier" : ""}` },
      svg("title", {}, title),
      svg("circle", { cx: drawn[at][0], cy: drawn[at][1], r: radius }),
      svg("text", { x: drawn[at][0], y: drawn[at][1] + 4 }, rank + 1)));
  const chart = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Pass rate against cost per task; the table has the same figures" },
    [0, 0.25, 0.5, 0.75, 1].map((rate) => [
      svg("path", { class: "rule", d: `M${left} ${y(rate)}H${right}` }),
      svg("text", { x: left - 12, y: y(rate) + 4, "text-anchor": "end" }, `${rate * 100}%`),
    ]),
    ticks.map((tick) => svg("text", { x: x(tick.x), y: bottom + 22, "text-anchor": "middle" }, tick.label)),
    svg("text", { class: "title", x: 4, y: 12 }, "Pass rate"),
    svg("text", { class: "title", x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, axis),
    svg("polyline", { class: "frontier", points: frontier.map(({ x: place, pass_rate }) => `${x(place)},${y(pass_rate)}`).join(" ") }),
    whiskers,
    marks,
  );
  const absent = order.length - points.length;
  return h("figure.plot.card", chart, h(
    "figcaption",
    "Filled points are the frontier: nothing is both better and cheaper. Whiskers are 95% intervals.",
    isMoved && " A point that would hide another is set beside it, on a line.",
    absent > 0 && ` Not shown: ${plural(absent, "variant")} with no known cost or score.`,
  ));
}

/** @param {Suite} suite @param {Source} source */
function comparison(suite, source) {
  const rows = gridRows(suite, suite.order);
  const disputed = suite.disagreements.map((at) => rows[at]);
  const [choice, ...more] = suite.answer;
  const answer = h(
    ".answer.card",
    h("p.choice", sentence(choice)),
    more.map((text) => h("p", sentence(text))),
    h("p.same", h("span.dim", "The same in a terminal: "), commandLine(suite.command)),
  );
  const ranking = figureTable(suite.ranking, (name, rank) => [h(`span.badge.${series(rank)}`, rank + 1), name]);
  return h(
    "section.comparison",
    h("header.verdict", h("h1", suite.ranking.title)),
    h(".beside", answer, h(".ranking", ranking), plot(suite)),
    disputed.length > 0 && [h("h2.section", `They disagree on ${plural(disputed.length, "case")}`), grid(suite, suite.order, disputed, source)],
  );
}

/** One `compare`, which may have taken several suites. @param {Run} run @param {Source} source
 * @param {boolean} isAgain Whether the one above is of the same suite. */
function comparedRun(run, source, isAgain) {
  const suites = run.suites.filter((suite) => suite.variants.length > 1);
  const again = isAgain && h("p.caveat", "This suite has recordings of other variants too. They are compared on the trials that all of them have.");
  // A gate's other notices are about its baseline, and Run has them.
  const others = run.notices.filter(({ heading }) => !run.gate && run.unmeasured.every((notice) => notice.heading !== heading));
  const compared = suites.map((suite) => comparison(suite, source));
  return suites.length > 0 && h(".compared", again, noticeList(run.unmeasured), compared, noticeList(others), breakdowns(run), remarkList(run.ranking_remarks));
}

/** @param {Source} source */
export function compareView(source) {
  const record = `evalharness compare --model A --model B --record${source.watch ? "" : " -o report.html"}`;
  return replayedView(source, "comparison", "Compare", ({ comparisons, left_out, lone, notes }) => {
    if (comparisons.length + left_out.length + lone.length === 0) return noSuites();
    const runs = comparisons.map((run, at) => comparedRun(run, source, comparisons[at - 1]?.suites[0].name === run.suites[0]?.name)).filter(Boolean);
    const nothing = left_out.length > 0
      ? h("header.verdict", h("h1", "Nothing can be compared"))
      : emptyState("Nothing to compare yet", "This view needs a suite with two models or variants.", [[record, "Record two models, each as provider/name"]]);
    const uncompared = lone.length > 0 && remarkList([`Not compared, for lack of a second model or variant: ${lone.join(", ")}.`]);
    const caveats = source.caveats.map((caveat) => h("p.caveat", caveat));
    return [runs.length === 0 && nothing, caveats, leftOutList(left_out), runs, noteList(notes), uncompared];
  });
}
