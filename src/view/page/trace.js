// The Trace view.

import { attributeLinks } from "./attributes.js";
import { fill, h, lazyList, link } from "./dom.js";
import { finder } from "./finder.js";
import { reasons, trialOf } from "./findings.js";
import { chip, endingChip, moment, toneOf } from "./format.js";
import { acceptedDiffLink, diffLink, foundLink, pickLink } from "./links.js";
import { callBlock, entry } from "./messages.js";
import { TOP_BAR_PIXELS, bringIntoSight, cardAtHand, keepingPlace, steppingKeys } from "./place.js";
import { eventEntries, roundCard } from "./round.js";
import { seek, wordsFoundIn, wordsOf } from "./sought.js";
import { prose, richText } from "./text.js";
import { TICK_PIXELS, timeline } from "./timeline.js";
/** @import { Source, Step, Trace, View } from "./shapes.js" */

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
  const about = [...new Set([trace.variant, trace.rounds[0]?.model, moment(trace.started), trace.counted_apart])];
  return h(
    "header.heading-row",
    h("",
      h("h1", trace.heading.subject),
      h("p.about", endingChip(trace.heading), h("code", id), about.map((text) => text && h("span", text)),
        parent && source.aligns(parent.id, id) && link("", diffLink(parent.id, id), "Diff against its parent"),
        source.watch && trace.can_diff && link("", pickLink(id), "Diff with another trace…"))),
    h("dl.totals", traceTotals(trace).map(([name, value]) => h("", h("dt", name), h("dd", value)))),
  );
}

/** How the trace scored, under `score` or as a trial of the run. That may take a replay, which the view does not wait for.
 * @param {Trace} trace @param {Source} source */
async function checksCard(trace, source) {
  const fault = source.faulty?.traces[trace.id];
  if (fault) return h(`section.checks.card.${toneOf(fault.status)}`, h("header", chip(toneOf(fault.status), fault.status)), reasons(fault));
  // The Run view says why a replay fails; a trace can be read without its score.
  const found = trace.source === "suite" && trace.ending && (await trialOf(source, trace.id).catch(() => null));
  if (!found) return null;
  const { scored, trial } = found;
  const diff = trial.accepted && trial.status !== "pass" && source.aligns(trial.accepted, trace.id) &&
    link(".button.to-diff", acceptedDiffLink(trial.accepted, trace.id), "Diff against accepted");
  const headline = trial.status === "pass" ? "Every check passes" : scored.why !== trial.problem && scored.why;
  return h(`section.checks.card.${toneOf(trial.status)}`, h("header", chip(toneOf(trial.status), trial.status), h("span.headline", headline), diff), reasons(trial));
}

/** What came before the first round, and what ended the run. @param {Trace} trace */
function bookends(trace) {
  const { answer, error, stderr } = trace;
  const before = [
    ...trace.lacks.map((lack) => entry("caution", "lacks", lack)),
    ...(trace.tool_calls_before_rounds ?? []).map((call, at) => callBlock(trace.id, call, trace.first_calls[at])),
    ...eventEntries(trace.first_events),
  ];
  const after = [
    answer && entry("assistant", "answer", richText(answer)),
    error && entry("failure", "error", prose(error)),
    stderr && entry("setting", "stderr", prose(stderr, ".code")),
    trace.steps.length === 0 && entry("setting", "rounds", "No model call is recorded."),
  ].filter(Boolean);
  return [before, after].map((entries) => entries.length > 0 && h("section.round.card", h(".reply", entries)));
}

/** All that a step's card is drawn from. @param {Trace} trace @param {Step | undefined} step */
export function cardState(trace, step) {
  if (!step) return "";
  return JSON.stringify([step.reply, { ...step.exchange, bars: null }, step.added, step.setup, trace.fork_refusals[step.index]]);
}

/** What `reading` gives. While that fails, `notice` says that the page is old.
 * @template T @param {Promise<T>} reading @param {string} what @param {HTMLElement} notice */
export async function readAgain(reading, what, notice) {
  const read = await reading.catch((error) => {
    fill(notice, h("p.caveat", `This is the ${what} as it was. It cannot be read now: ${error.message}`));
    throw error;
  });
  fill(notice);
  return read;
}

/** @param {Source} source @param {string} name @param {number} round From 1; 0 for the top. @param {string} search
 * @returns {Promise<View>} */
export async function traceView(source, name, round, search) {
  let trace = await source.trace(name);
  let current = round ? trace.steps.findIndex((step) => step.reply.round === round) : -1;
  if (round && current < 0 && trace.ending) throw new Error(`Trace ${trace.id} has no round ${round}: it has ${trace.rounds.length}.`);
  const [heading, lost, checks, opening, closing] = [h(""), h(""), h(""), h(""), h("")];
  const cards = lazyList(trace.steps, (step) => roundCard(trace, step, source.dbOf(trace)), { batch: 10, height: 220 });
  let rail = timeline(trace, select);
  const finding = finder(search, find, goToMatch);
  const columns = h(".columns", h("aside", finding.node, checks, rail.node), h(".conversation", opening, cards.node, closing));
  const node = h(".trace", lost, heading, columns);

  function drawFrame() {
    fill(heading, traceHeading(trace, source), attributeLinks(trace.filters));
    bookends(trace).forEach((card, at) => fill([opening, closing][at], card));
    rail.node.hidden = trace.steps.length === 0;
  }

  /** Gives the class to these elements alone. @param {string} name @param {(HTMLElement | undefined)[]} elements */
  function markOnly(name, elements) {
    node.querySelectorAll(`.${name}`).forEach((element) => element.classList.remove(name));
    elements.forEach((element) => element?.classList.add(name));
  }

  const markCurrent = () => markOnly("current", current < 0 ? [] : [cards.reveal(current), rail.rows.reveal(current)]);
  const remember = () => history.replaceState(null, "", foundLink(trace.id, search, trace.steps[current]?.reply.round ?? 0));

  /** Keeps the timeline at the round that is being read. */
  function followReader() {
    const [row, ticks] = [rail.rows.reveal(cardAtHand(cards.node).index), rail.rows.node];
    if (!row || row.classList.contains("in-view")) return;
    markOnly("in-view", [row]);
    const offset = row.offsetTop - ticks.scrollTop;
    if (offset < 0 || offset > ticks.clientHeight - TICK_PIXELS) ticks.scrollTo(0, row.offsetTop - ticks.clientHeight / 3);
  }

  /** @param {number} index */
  function select(index) {
    const card = cards.reveal(index);
    if (!card) return;
    current = index;
    markCurrent();
    remember();
    const { top, bottom } = card.getBoundingClientRect();
    if (top < TOP_BAR_PIXELS || bottom > innerHeight) card.scrollIntoView();
    followReader();
  }

  /** Seeks the words, and gives the cards that show the most of them. The one before the rounds is -1. */
  function matches() {
    const words = wordsOf(search);
    seek(words);
    if (words.length === 0) return [];
    const look = () => {
      const [before, after] = bookends(trace).map((card) => (card ? wordsFoundIn(card, words) : []));
      return [before, ...trace.steps.map((step) => wordsFoundIn(roundCard(trace, step, source.dbOf(trace)), words)), after];
    };
    let found = look();
    const unshown = words.filter((word) => !found.some((shown) => shown.includes(word)));
    seek(words, unshown);
    if (unshown.length > 0) found = look();
    const most = found.reduce((most, shown) => Math.max(most, shown.length), 1);
    return found.flatMap((shown, at) => (shown.length === most ? [at - 1] : []));
  }

  /** @param {string} text */
  function find(text) {
    search = text;
    const places = matches();
    keepingPlace(cards.node, () => {
      drawFrame();
      cards.update(trace.steps, () => false, false);
      markCurrent();
    });
    remember();
    return places;
  }

  /** @param {number} index */
  function goToMatch(index) {
    select(index);
    const card = index < 0 ? opening : index < trace.steps.length ? cards.reveal(index) : closing;
    if (card === closing) cards.reveal(index - 1);
    bringIntoSight(card?.querySelector(".hit"));
  }

  /** @param {Trace} newer */
  function update(newer) {
    const [older, old, ticksTop] = [trace, rail, rail.rows.node.scrollTop];
    [trace, rail] = [newer, timeline(newer, select)];
    finding.show(matches());
    keepingPlace(cards.node, () => {
      drawFrame();
      cards.update(trace.steps, (at) => cardState(older, older.steps[at]) === cardState(trace, trace.steps[at]));
      old.node.replaceWith(rail.node);
      markCurrent();
    });
    rail.rows.reveal(Math.floor(ticksTop / TICK_PIXELS));
    rail.rows.node.scrollTo(0, ticksTop);
  }

  /** Its steps are only references into the rest, but for the prompts. @param {Trace} version */
  const stateOf = (version) => JSON.stringify({ ...version, steps: [...new Set(version.steps.flatMap(({ setup, added }) => [setup, ...added]))] });
  const score = async () => fill(checks, await checksCard(trace, source));
  drawFrame();
  finding.show([]);
  return {
    title: trace.heading.subject,
    node,
    shown() {
      select(current);
      if (search) finding.begin(current < 0 ? NaN : current);
      addEventListener("scroll", followReader);
      // A replay would compete with the first paint.
      requestAnimationFrame(() => setTimeout(score));
    },
    left() {
      seek([]);
      removeEventListener("scroll", followReader);
    },
    async refresh() {
      const newer = await readAgain(source.trace(trace.id), "trace", lost);
      if (stateOf(newer) !== stateOf(trace) && node.isConnected) update(newer);
      await score();
    },
    keys: {
      ...steppingKeys(cards.node, select),
      n: () => finding.turn(1),
      N: () => finding.turn(-1),
      f() {
        const { index, isCurrent } = cardAtHand(cards.node);
        if (!isCurrent) select(index);
        /** @type {HTMLElement | null} */ (node.querySelector(".round.current .actions > :last-child"))?.click();
      },
      d: () => /** @type {HTMLElement | null} */ (node.querySelector(".to-diff"))?.click(),
    },
  };
}
