// A lane for each agent, and a row for each round: when its model and tools ran, its context's size, and its cost.

import { button, h, lazyList, link, set, styled } from "./dom.js";
import { count, words } from "./format.js";
import { traceLink } from "./links.js";
/** @import { Step, Trace } from "./shapes.js" */

export const TICK_PIXELS = 32;
const LANE_COLOURS = 6;

/** @param {number} lane */
export const laneColour = (lane) => `.series-${lane % LANE_COLOURS}`;

/** What a step did, on one line. @param {Step} step */
function deed({ reply, exchange }) {
  const calls = reply.tool_calls.map(({ name }, at) => [at > 0 && ", ", h(exchange.calls[at].has_failed ? "span.has-failed" : "span", name), " ", h("span.dim", exchange.calls[at].gist)]);
  const what = reply.error !== null ? "error" : reply.purpose === "agent" ? "reply" : words(reply.purpose);
  const start = (reply.error ?? (reply.text || reply.refusal) ?? "").replace(/(?<=^[^]{160})[^]+/u, "…");
  const line = h("span.deed", calls.length > 0 ? calls : [h(reply.error === null ? "span" : "span.has-failed", what), " ", h("span.dim", start)]);
  return set(line, { title: line.textContent });
}

/** The line may have no room for a round's later calls, so they are counted. @param {Step} step */
function callCount({ exchange: { calls } }) {
  return calls.length > 1 && h(`span.call-count${calls.some((call) => call.has_failed) ? ".has-failed" : ".dim"}`, `${calls.length} calls`);
}

/** @param {Step} step */
function repeatMark({ exchange }) {
  const [first, title] = exchange.calls.find((call) => call.repeats)?.repeats ?? [];
  return title && set(h("span.repeat", `↻ ${first}`), { title });
}

/** @param {number[]} values */
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** @param {string} kind @param {number} from @param {number} size @param {number} whole */
const bar = (kind, from, size, whole) => styled(h(`i.${kind}`), { from: from / (whole || 1), size: size / (whole || 1) });

/** A trace without times has its calls laid out in their order. @param {Trace} trace @param {Step} step */
function timeBars({ steps, axis: [span] }, { index, exchange }) {
  if (span === 0) return [bar(steps[index].reply.error === null ? "model" : "failed", index, 1, steps.length)];
  return exchange.bars.map(({ kind, title, start, ms }) => set(bar(kind, start, ms, span), { title }));
}

/** Each press on a lane goes to its agent's next call. @param {Trace} trace @param {(index: number) => void} select */
function laneRows(trace, select) {
  return trace.lanes.map(({ name, figures, tokens, cost }, lane) => {
    const own = trace.steps.filter(({ exchange }) => exchange.lane === lane);
    let presses = 0;
    const row = button(`.tick.lane${laneColour(lane)}`, () => select(own[presses++ % own.length].index),
      h("span.number", h("b.dot")), h("span.deed", name), h("span.waterfall", own.map((step) => timeBars(trace, step))), h("span.gauge", tokens), h("span.gauge", cost));
    return set(row, { title: `${name}: ${figures}` });
  });
}

/** @param {Trace} trace @param {(index: number) => void} select */
export function timeline(trace, select) {
  const { id, steps, axis: [span, spanText] } = trace;
  const fullest = largest(steps.map(({ reply }) => reply.usage?.input ?? 0));
  const dearest = largest(steps.map(({ reply }) => reply.cost_usd ?? 0));
  /** @param {Step} step */
  const build = (step) => {
    const { reply: { round, usage, cost_usd }, exchange: { lane, cost } } = step;
    const context = usage && [bar("context", 0, usage.input, fullest), usage.cache_read > 0 && bar("cached", 0, usage.cache_read, fullest)];
    const row = link(
      `.tick${lane === null ? "" : laneColour(lane)}`,
      traceLink(id, round),
      h("span.number", round ?? "·"),
      h("span.doing", lane !== null && set(h("b.dot"), { title: trace.lanes[lane].name }), deed(step), callCount(step), repeatMark(step)),
      h("span.waterfall", timeBars(trace, step)),
      h("span.gauge", usage ? count(usage.input) : "–", context),
      h("span.gauge", cost_usd === null ? "–" : [cost, bar("cost", 0, cost_usd, dearest)]),
    );
    row.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      select(step.index);
    });
    return row;
  };
  const rows = lazyList(steps, build, { batch: 40, height: TICK_PIXELS });
  rows.node.className = "ticks";
  /** @param {string} sign @param {string} subject @param {string} tokens */
  const header = (sign, subject, tokens) => h(".tick.heading", h("span.number", sign), h("span", subject),
    h("span.axis", span > 0 ? [h("span", "Time"), h("span", spanText)] : "Order"), h("span.gauge", tokens), h("span.gauge", "Cost"));
  const lanes = trace.lanes.length > 0 && h(".lanes", header("", "Agent", "Tokens"), laneRows(trace, select));
  const legend = [["model", "model"], ["tool", "tool"], ["failed", "error"], ["cached", "cached tokens"]].map(([kind, name]) => h("span", h(`i.${kind}`), name));
  const node = h("nav.timeline.card", lanes, header("#", "Round", "Context"), rows.node, h(".legend", legend, h("span", h("span.repeat", "↻"), " repeats")));
  return { node: set(node, { "aria-label": "Rounds" }), rows };
}
