// One round: what the model had seen before, what is new to it, and what it replied.

import { button, copyButton, fold, h, lazyList, link } from "./dom.js";
import { chip, count, plural, words } from "./format.js";
import { forkCommand, traceLink } from "./links.js";
import { echoes, entry, foldedText, messageEntries, replyEntries } from "./messages.js";
import { prose, richText } from "./text.js";
/** @import { Call, Said, Setup, Step, Trace } from "./shapes.js" */

/** Every message of a request, gathered from the requests that it builds on. @param {Step} step */
function wholeHistory(step) {
  /** @type {Said[][]} */
  const runs = [];
  let wanted = Infinity;
  for (let at = /** @type {Step | null} */ (step); at; at = at.base) {
    runs.push(at.added.slice(0, Math.max(0, wanted - at.exchange.kept)));
    wanted = Math.min(wanted, at.exchange.kept);
  }
  return runs.reverse().flat();
}

/** The settings, or only those that differ from `before`. @param {Setup} setup @param {Setup} [before] */
function setupEntries({ system, tools, params, path }, before) {
  const toolsChanged = JSON.stringify(tools) !== JSON.stringify(before?.tools ?? []);
  const definitions = () => tools.map((tool) => h(".definition", h("code", tool.name), prose(tool.description, ".dim"), richText(tool.parameters)));
  return [
    path && entry("setting", "request", h("code", path)),
    params !== (before?.params ?? null) && entry("setting", "params", richText(params ?? "{}")),
    toolsChanged && entry("setting", "tools", fold(".folded", h("span.preview", tools.map((tool) => tool.name).join(", ") || "none"), definitions)),
    system !== (before?.system ?? null) && entry("system", "system", foldedText(system ?? "(none)")),
  ].filter(Boolean);
}

/** The notes and approvals that follow a round. @param {Trace} trace @param {number | null} round */
export function eventEntries({ notes, approvals, rounds }, round) {
  const losses = (round && rounds[round - 1]?.adapted?.losses) || [];
  return [
    ...losses.map((loss) => entry("caution", "adapted", prose(loss))),
    ...notes.filter((note) => note.after_round === round).map((note) => entry("caution", words(note.kind), prose(note.text))),
    ...approvals.filter((approval) => approval.after_round === round).map(({ question, granted, by }) =>
      entry("caution", granted ? "approved" : "denied", prose(question), h("span.dim", `by ${by}`))),
  ];
}

/** The command to copy, or why there is none. @param {Trace} trace @param {Step} step @param {number} round @param {string | null} db */
function forkOffer(trace, step, round, db) {
  const refusal = trace.fork_refusals[step.index];
  if (!refusal) return copyButton("Copy fork", () => forkCommand(trace.id, round, db));
  return button(".small", (asked) => asked.replaceWith(h("span.dim", `No fork: ${refusal}`)), "Why no fork?");
}

/** @param {Trace} trace @param {Step} step @param {string | null} db */
export function roundCard(trace, step, db) {
  const { reply, exchange, setup } = step;
  const { round } = reply;
  const previous = trace.steps.findLast((other) => other.index < step.index && other.exchange.is_round === exchange.is_round);
  const next = trace.steps.find((other) => other.index > step.index && other.exchange.is_round);
  const news = step.fresh.filter((message) => !previous || !echoes(message, previous));
  const sent = [setupEntries(setup, previous?.setup), news.map((message) => messageEntries(message, previous?.reply.tool_calls))];
  /** A result that the next round sends as it is shows there. @param {Call} call */
  const isUnsent = ({ result }) => !next?.fresh.some(({ parts }) => parts.some(({ text }) => text === result));
  const length = exchange.kept + step.added.length;
  const everything = () => [
    setupEntries(setup),
    lazyList(wholeHistory(step), (message) => h("", messageEntries(message)), { batch: 50, height: 40 }).node,
  ];
  return h(
    "section.round.card",
    h(
      "header",
      h("h2", round ? link("", traceLink(trace.id, round), `Round ${round}`) : "Other call"),
      reply.purpose !== "agent" && chip("plain", words(reply.purpose)),
      previous && previous.reply.model !== reply.model && chip("plain", reply.model),
      h("span.figures", exchange.figures),
      round !== null && h("span.actions",
        copyButton("Copy link", () => new URL(traceLink(trace.id, round), location.href).href),
        forkOffer(trace, step, round, db)),
    ),
    length > news.length && fold(".request", `The whole request: ${plural(length, "message")}, ${count(length - news.length)} from earlier`, everything),
    sent.some((entries) => entries.length > 0) && h(".new", h("h3", "New in this round"), ...sent),
    h(".reply", replyEntries(step, isUnsent), eventEntries(trace, round)),
  );
}
