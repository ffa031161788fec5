// The Trace view.

import { fill, h, lazyList, link } from "./dom.js";
import { reasons, trialOf } from "./findings.js";
import { chip, endingChip, moment, toneOf } from "./format.js";
import { acceptedDiffLink, diffLink, traceLink } from "./links.js";
import { callEntries, entry } from "./messages.js";
import { eventEntries, roundCard } from "./round.js";
import { prose, richText } from "./text.js";
import { timeline } from "./timeline.js";
/** @import { Source, Trace, View } from "./shapes.js" */

const TOP_BAR_PIXELS = 48;

/** @param {Trace} trace @returns {[string, string][]} */
export function traceTotals({ heading }) {
  return [
    ["Rounds", heading.rounds],
    ["Tool calls", heading.tool_calls],
    ["Tokens", heading.tokens],
    ["Cost", heading.cost],
    ["Time", heading.time],
  ];
}

/** @param {Trace} trace @param {Source} source */
function traceHeading(trace, source) {
  const { id, parent } = trace;
  const about = [trace.variant || trace.steps[0]?.reply.model, moment(trace.started)];
  return h(
    "header.heading-row",
    h("",
      h("h1", trace.heading.subject),
      h("p.about", endingChip(trace.heading), h("code", id), about.map((text) => text && h("span", text)),
        parent && source.aligns(parent.id, id) && link("", diffLink(parent.id, id), "Diff against its parent"))),
    h("dl.totals", traceTotals(trace).map(([name, value]) => h("", h("dt", name), h("dd", value)))),
  );
}

/** How the trace scored, if it is a trial of the run. That may take a replay, which the view does not wait for.
 * @param {Trace} trace @param {Source} source @param {HTMLElement} slot */
async function showChecks(trace, source, slot) {
  const found = await trialOf(source, trace.id);
  if (!found) return;
  const { scored, trial } = found;
  const diff = trial.accepted && trial.status !== "pass" && source.aligns(trial.accepted, trace.id) &&
    link(".button.to-diff", acceptedDiffLink(trial.accepted, trace.id), "Diff against accepted");
  const headline = trial.status === "pass" ? "Every check passes" : scored.why !== trial.problem && scored.why;
  fill(slot, h(`section.checks.card.${toneOf(trial.status)}`, h("header", chip(toneOf(trial.status), trial.status), h("span.headline", headline), diff), reasons(trial)));
}

/** What came before the first round, and what ended the run. @param {Trace} trace */
function bookends(trace) {
  const { output, error, stderr, rounds } = trace;
  const before = [
    ...trace.lacks.map((lack) => entry("caution", "lacks", lack)),
    ...(trace.tool_calls_before_rounds ?? []).flatMap((call, at) => callEntries(call, trace.first_calls[at], true)),
    ...eventEntries(trace, 0),
  ];
  const after = [
    output && output.trim() !== rounds.at(-1)?.text?.trim() && entry("assistant", "answer", richText(output)),
    error && entry("failure", "error", prose(error)),
    stderr && entry("setting", "stderr", prose(stderr, ".code")),
    trace.steps.length === 0 && entry("setting", "rounds", "No model call is recorded."),
  ].filter(Boolean);
  return [before, after].map((entries) => entries.length > 0 && h("section.round.card", h(".reply", entries)));
}

/** @param {Source} source @param {string} name @param {number} round From 1; 0 for the top. @returns {Promise<View>} */
export async function traceView(source, name, round) {
  let trace = await source.trace(name);
  let current = round ? trace.steps.findIndex((step) => step.reply.round === round) : -1;
  if (round && current < 0 && trace.ending) throw new Error(`Trace ${trace.id} has no round ${round}: it has ${trace.rounds.length}.`);
  const [node, checks] = [h(".trace"), h("")];

  const draw = () => {
    const cards = lazyList(trace.steps, (step) => roundCard(trace, step, source.db), { batch: 10, height: 220 });
    const { node: waterfall, rows } = timeline(trace, select);
    const [before, after] = bookends(trace);
    const side = h("aside", checks, trace.steps.length > 0 && waterfall);
    fill(node, traceHeading(trace, source), h(".columns", side, h(".conversation", before, cards.node, after)));
    return { cards, rows };
  };
  let drawn = draw();

  /** @param {number} index */
  function select(index, scrolls = true) {
    const [card, row] = [drawn.cards.reveal(index), drawn.rows.reveal(index)];
    if (!card || !row) return;
    current = index;
    node.querySelectorAll(".current").forEach((element) => element.classList.remove("current"));
    [card, row].forEach((element) => element.classList.add("current"));
    if (!scrolls) return;
    history.replaceState(null, "", traceLink(trace.id, trace.steps[index].reply.round));
    const ticks = drawn.rows.node;
    ticks.scrollTo(0, row.offsetTop - ticks.clientHeight / 3);
    const { top, bottom } = card.getBoundingClientRect();
    if (top < TOP_BAR_PIXELS || bottom > innerHeight) card.scrollIntoView();
  }

  // The Run view says why a replay fails; a trace can be read without its score.
  const score = () => trace.source === "suite" && trace.ending && showChecks(trace, source, checks).catch(() => {});
  /** @param {string} selector */
  const press = (selector) => /** @type {HTMLElement | null} */ (node.querySelector(selector))?.click();
  return {
    title: trace.heading.subject,
    node,
    shown() {
      select(current);
      // A replay would compete with the first paint.
      requestAnimationFrame(() => setTimeout(score));
    },
    async refresh() {
      if (trace.ending) return;
      const newer = await source.trace(trace.id);
      if (JSON.stringify([newer.totals, newer.ending]) === JSON.stringify([trace.totals, trace.ending])) return;
      const top = scrollY;
      trace = newer;
      drawn = draw();
      select(current, false);
      scrollTo(0, top);
      score();
    },
    keys: {
      j: () => select(current + 1),
      k: () => select(Math.max(0, current - 1)),
      f: () => press(`.round${current < 0 ? "" : ".current"} .actions :last-child`),
      d: () => press(".to-diff"),
    },
  };
}
