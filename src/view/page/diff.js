// The Diff view: two traces side by side, round against round.

import { blameOn, blamedLines } from "./causes.js";
import { fill, fold, h, lazyList, link } from "./dom.js";
import { chip, endingChip } from "./format.js";
import { diffLink, traceLink } from "./links.js";
import { entry, replyEntries } from "./messages.js";
import { bringIntoSight, keepingPlace, steppingKeys } from "./place.js";
import { newsEntries } from "./round.js";
import { prose, richText } from "./text.js";
import { cardState, readAgain, traceTotals } from "./trace.js";
/** @import { Change, Pair, Source, Step, Trace, View } from "./shapes.js" */

/** @typedef {{name: string, kind: string, trace: Trace, rounds: Step[], lacks: string[]}} Side */
/** @typedef {Awaited<ReturnType<typeof loadDiff>>} Diff */

/** @param {Side} side @param {boolean} namesSubject */
function sideHeading({ name, kind, trace, lacks }, namesSubject) {
  return h(
    `.side.${kind}`,
    h("p.about", h("strong.side-name", name), link("", traceLink(trace.id), h("code", trace.id)), endingChip(trace.heading), h("span", trace.rounds[0]?.model)),
    namesSubject && h("p.figures", trace.heading.subject),
    h("dl.totals", traceTotals(trace).map(([label, value]) => h("", h("dt", label), h("dd", value)))),
    trace.lanes.map((lane) => h("p.figures", h("strong", lane.name), `: ${lane.figures}`)),
    lacks.map((lack) => h("p.figures.lack", h("strong", "Lacks "), lack)),
  );
}

/** A round that the other trace lacks has no diff, so it shows what it was sent.
 * @param {Side} side @param {Pair["a"]} round @param {Pair["a"]} other */
function sideRound({ name, kind, trace, rounds }, round, other) {
  const label = h("strong.side-name", name);
  if (!round) return h(`.side.${kind}.absent`, h("header", label, h("span.dim", "has no such round")));
  const step = rounds[round.number - 1];
  // A trace that is being recorded may have grown between the two questions.
  if (!step) return h(`.side.${kind}`);
  const header = h("header", label, link("", traceLink(trace.id, round.number), `round ${round.number}`), h("span.figures", step.exchange.figures));
  return h(`.side.${kind}`, header, !other && h(".new", newsEntries(step)), replyEntries(trace.id, step));
}

/** @param {Side} side */
function sideEnding({ name, kind, trace: { heading, output, error } }) {
  const header = h("header", h("strong.side-name", name), endingChip(heading));
  return h(`.side.${kind}`, header, output && entry("assistant", "answer", richText(output)), error && entry("failure", "error", prose(error)));
}

/** @param {Pair} pair */
function pairTitle({ a, b }) {
  if (!a || !b) return `Round ${(a ?? b)?.number}, ${a ? "dropped" : "added"}`;
  return a.number === b.number ? `Round ${a.number}` : `Round ${a.number}, which became round ${b.number}`;
}

/** @param {Change} change @param {string[]} blame */
const changeBlock = ({ subject, lines }, blame) => h(".change", h("h3", `Changed: ${subject}`), blamedLines(lines, blame));

/** @param {Diff} diff @param {number} at */
function pairCard({ rounds, sides: [left, right], differs, isAfterFirst, marks, blame }, at) {
  const pair = rounds[at];
  const agent = (pair.b ?? pair.a)?.agent;
  const title = h("h2", pairTitle(pair), agent && h("span.dim", ` · ${agent}`));
  const both = () => h(".sides", sideRound(left, pair.a, pair.b), sideRound(right, pair.b, pair.a));
  // A changed prompt is shown once, and later rounds still have it.
  if (!differs[at]) return fold(".pair.card.same", [title, h("span.dim", isAfterFirst(at) ? "no new difference" : "the same in both")], both);
  return h("section.pair.card", h("header", title, marks(at).map((mark) => chip("bad", mark))), pair.changes.map((change) => changeBlock(change, blame)), both());
}

/** @param {Source} source @param {string} a @param {string} b @param {URLSearchParams} query What the two are. */
async function loadDiff(source, a, b, query) {
  const [older, newer, alignment] = await Promise.all([source.trace(a), source.trace(b), source.alignment(a, b)]);
  const blame = query.has("accepted") ? await blameOn(source, newer.id) : [];
  const names = query.has("accepted") ? ["Accepted", "Now"] : query.has("cause") ? ["Without the cause", "With it"] : newer.parent?.id === older.id ? ["Parent", "Fork"] : ["A", "B"];
  const sides = [older, newer].map((trace, at) => ({
    name: names[at],
    kind: at === 0 ? "older" : "newer",
    trace,
    rounds: trace.steps.filter((step) => step.exchange.is_round),
    lacks: alignment.lacks[at],
  }));
  const { rounds, first_divergence: first, first_other_action: acted, ending_changes: endings = [], verdict, differs } = alignment;
  /** @param {number} at */
  const isAfterFirst = (at) => first !== null && at > first;
  /** @param {number} at */
  const marks = (at) => (at === first ? ["first divergence"] : at === acted ? ["first different action"] : []);
  /** @param {number} at */
  const state = (at) => {
    const steps = [rounds[at]?.a, rounds[at]?.b].map((round, side) => round && cardState(sides[side].trace, sides[side].rounds[round.number - 1]));
    return JSON.stringify([rounds[at], marks(at), isAfterFirst(at), steps, blame]);
  };
  return { older, newer, sides, rounds, first, endings, verdict, differs, isAfterFirst, marks, blame, state };
}

/** @param {Source} source @param {string} a @param {string} b @param {URLSearchParams} query @returns {Promise<View>} */
export async function diffView(source, a, b, query) {
  let diff = await loadDiff(source, a, b, query);
  const cards = lazyList(diff.rounds, (_, at) => pairCard(diff, at), { batch: 20, height: 120 });
  const [lost, heading, ending] = [h(""), h(""), h("")];
  const node = h(".diff", lost, heading, cards.node, ending);

  function drawFrame() {
    const { older, newer, sides, endings, verdict } = diff;
    const swap = sides[0].name === "A" && source.aligns(newer.id, older.id) && link("", diffLink(newer.id, older.id), "Swap the sides");
    const headings = sides.map((side) => sideHeading(side, older.heading.subject !== newer.heading.subject));
    fill(heading, h("header.heading-row", h("", h("h1", newer.heading.subject), h("p.about", h("span", verdict), swap))), h(".sides.both.card", headings));
    const endsAlike = older.ending === newer.ending && older.output === newer.output && endings.length === 0;
    fill(ending, !endsAlike && h("section.ending.card", h("header", h("h2", "The endings")), endings.map((change) => changeBlock(change, [])), h(".sides", sides.map(sideEnding))));
  }

  /** @param {number} index */
  function select(index) {
    const card = cards.reveal(index);
    if (!card) return;
    node.querySelector(".current")?.classList.remove("current");
    card.classList.add("current");
    if (card instanceof HTMLDetailsElement) card.open = true;
    const { top } = card.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) card.scrollIntoView();
    // The cause comes before any other change.
    const change = card.querySelector(".guilty") ?? card;
    bringIntoSight(change.querySelector(".lines mark") ?? change.querySelector(".lines .sign"));
  }

  drawFrame();
  return {
    title: `Diff of ${diff.newer.heading.subject}`,
    node,
    shown: () => (diff.first === null ? bringIntoSight(ending.querySelector(".lines .sign, .sides")) : select(diff.first)),
    async refresh() {
      const old = diff;
      diff = await readAgain(loadDiff(source, old.older.id, old.newer.id, query), "diff", lost);
      keepingPlace(cards.node, () => {
        drawFrame();
        cards.update(diff.rounds, (at) => old.state(at) === diff.state(at));
      });
    },
    keys: steppingKeys(cards.node, select),
  };
}
