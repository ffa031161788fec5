// A row for each round: when its model and tools ran, how large its context was, and what it cost.

import { h, lazyList, link, set, styled } from "./dom.js";
import { count, words } from "./format.js";
import { traceLink } from "./links.js";
/** @import { Step, Trace } from "./shapes.js" */

/** What a step did, in a word or two. @param {Step} step */
function deed({ reply }) {
  if (reply.error !== null) return "error";
  if (reply.tool_calls.length > 0) return reply.tool_calls.map((call) => call.name).join(", ");
  return reply.purpose === "agent" ? "reply" : words(reply.purpose);
}

/** @param {number[]} values */
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** @param {string} kind @param {number} from @param {number} size @param {number} whole */
const bar = (kind, from, size, whole) => styled(h(`i.${kind}`), { from: from / (whole || 1), size: size / (whole || 1) });

/** @param {Trace} trace @param {(index: number) => void} select */
export function timeline({ id, steps, axis: [span, spanText] }, select) {
  const fullest = largest(steps.map(({ reply }) => reply.usage?.input ?? 0));
  const dearest = largest(steps.map(({ reply }) => reply.cost_usd ?? 0));
  /** @param {Step} step */
  const build = (step) => {
    const { round, usage, cost_usd } = step.reply;
    const bars = step.exchange.bars.map(({ kind, title, start, ms }) => set(bar(kind, start, ms, span), { title }));
    const context = usage && [bar("context", 0, usage.input, fullest), usage.cache_read > 0 && bar("cached", 0, usage.cache_read, fullest)];
    const row = link(
      ".tick",
      traceLink(id, round),
      h("span.number", round ?? "·"),
      set(h("span.deed", deed(step)), { title: deed(step) }),
      h("span.waterfall", bars),
      h("span.gauge", usage ? count(usage.input) : "–", context),
      h("span.gauge", cost_usd === null ? "–" : [step.exchange.cost, bar("cost", 0, cost_usd, dearest)]),
    );
    row.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      select(step.index);
    });
    return row;
  };
  const rows = lazyList(steps, build, { batch: 40, height: 32 });
  rows.node.className = "ticks";
  const header = h(".tick.heading", h("span.number", "#"), h("span", "Round"),
    h("span.axis", h("span", "Time"), span > 0 && h("span", spanText)), h("span.gauge", "Context"), h("span.gauge", "Cost"));
  const legend = [["model", "model"], ["tool", "tool"], ["failed", "error"], ["cached", "cached tokens"]];
  const node = h("nav.timeline.card", header, rows.node, h(".legend", legend.map(([kind, name]) => h("span", h(`i.${kind}`), name))));
  return { node: set(node, { "aria-label": "Rounds" }), rows };
}
