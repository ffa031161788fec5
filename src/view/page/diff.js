// The Diff view: two traces side by side, round against round.

import { fold, h, lazyList, link } from "./dom.js";
import { chip, endingChip } from "./format.js";
import { traceLink } from "./links.js";
import { replyEntries } from "./messages.js";
import { changedLines } from "./text.js";
import { traceTotals } from "./trace.js";
/** @import { Pair, Source, Step, Trace, View } from "./shapes.js" */

/** @typedef {{name: string, kind: string, trace: Trace, rounds: Step[]}} Side */

/** @param {Pair} pair */
const differs = ({ a, b, changes }) => !a || !b || changes.length > 0;

/** @param {Side} side */
function sideHeading({ name, kind, trace }) {
  return h(
    `.side.${kind}`,
    h("p.about", h("strong.side-name", name), link("", traceLink(trace.id), h("code", trace.id)), endingChip(trace.heading), h("span", trace.steps[0]?.reply.model)),
    h("dl.totals", traceTotals(trace).map(([label, value]) => h("", h("dt", label), h("dd", value)))),
  );
}

/** @param {Side} side @param {Pair["a"]} round */
function sideRound({ name, kind, trace, rounds }, round) {
  const label = h("strong.side-name", name);
  if (!round) return h(`.side.${kind}.absent`, h("header", label, h("span.dim", "has no such round")));
  const step = rounds[round.number - 1];
  const header = h("header", label, link("", traceLink(trace.id, round.number), `round ${round.number}`), h("span.figures", step.exchange.figures));
  return h(`.side.${kind}`, header, replyEntries(step, () => true));
}

/** @param {Pair} pair */
function pairTitle({ a, b }) {
  if (!a || !b) return `Round ${(a ?? b)?.number}, ${a ? "dropped" : "added"}`;
  return a.number === b.number ? `Round ${a.number}` : `Round ${a.number}, which became round ${b.number}`;
}

/** @param {Pair} pair @param {Side[]} sides @param {string[]} marks */
function pairCard(pair, [left, right], marks) {
  const title = h("h2", pairTitle(pair));
  const both = () => h(".sides", sideRound(left, pair.a), sideRound(right, pair.b));
  if (!differs(pair)) return fold(".pair.card.same", [title, h("span.dim", "the same in both")], both);
  /** @param {Pair["changes"][number]} change */
  const block = ({ subject, lines }) => h(".change", h("h3", `Changed: ${subject}`), changedLines(lines));
  const asked = pair.changes.filter(({ stage }) => stage === "request");
  const answered = pair.changes.filter(({ stage }) => stage !== "request");
  return h("section.pair.card", h("header", title, marks.map((mark) => chip("bad", mark))), asked.map(block), both(), answered.map(block));
}

/** @param {Source} source @param {string} a @param {string} b @param {URLSearchParams} query What the two are.
 * @returns {Promise<View>} */
export async function diffView(source, a, b, query) {
  const [older, newer, alignment] = await Promise.all([source.trace(a), source.trace(b), source.alignment(a, b)]);
  const names = query.has("accepted") ? ["Accepted", "Now"] : query.has("cause") ? ["Without the cause", "With it"] : newer.parent?.id === older.id ? ["Parent", "Fork"] : ["A", "B"];
  const sides = [older, newer].map((trace, at) => ({
    name: names[at],
    kind: at === 0 ? "older" : "newer",
    trace,
    rounds: trace.steps.filter((step) => step.exchange.is_round),
  }));
  const { rounds, first_divergence: first, first_other_action: acted } = alignment;
  /** @param {number} at */
  const marks = (at) => (at === first ? ["first divergence"] : at === acted ? ["first different action"] : []);
  const cards = lazyList(rounds, (pair, at) => pairCard(pair, sides, marks(at)), { batch: 20, height: 120 });
  const parting = first === null ? null : (rounds[first].b ?? rounds[first].a);
  const verdict = parting ? `The traces part at round ${parting.number}.` : "Every round is the same in both traces.";
  const node = h(".diff", h("header.heading-row", h("", h("h1", newer.heading.subject), h("p.about", verdict))), h(".sides.card", sides.map(sideHeading)), cards.node);
  let current = -1;
  /** @param {number} index */
  const select = (index) => {
    const card = cards.reveal(index);
    if (!card) return;
    current = index;
    node.querySelector(".current")?.classList.remove("current");
    card.classList.add("current");
    if (card instanceof HTMLDetailsElement) card.open = true;
    if (card.getBoundingClientRect().top < 0 || card.getBoundingClientRect().top > innerHeight / 2) card.scrollIntoView();
  };
  return {
    title: `Diff of ${newer.heading.subject}`,
    node,
    shown: () => select(first ?? -1),
    keys: { j: () => select(current + 1), k: () => select(Math.max(0, current - 1)) },
  };
}
