// One round: what the model had seen before, what is new to it, and what it replied.

import { button, copyButton, fold, h, lazyList, link } from "./dom.js";
import { chip, plural, words } from "./format.js";
import { forkCommand, traceLink } from "./links.js";
import { entry, foldedText, messageEntries, replyEntries } from "./messages.js";
import { changedLines, prose, richText } from "./text.js";
import { laneColour } from "./timeline.js";
/** @import { Novelty, Setup, Step, Trace } from "./shapes.js" */

/** One message of a request, from the request that first sent it. @param {Step} step @param {number} at */
function messageAt(step, at) {
  let sender = step;
  while (sender.base && at < sender.exchange.kept) sender = sender.base;
  return sender.added[at - sender.exchange.kept];
}

/** @param {Step} step @param {number[]} places */
const messageList = (step, places) => lazyList(places, (at) => h("", messageEntries(messageAt(step, at))), { batch: 50, height: 40 }).node;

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
export function eventEntries({ notes, approvals }, round) {
  return [
    ...notes.filter((note) => note.after_round === round).map((note) => entry("caution", words(note.kind), prose(note.text))),
    ...approvals.filter((approval) => approval.after_round === round).map(({ question, granted, by }) =>
      entry("caution", granted ? "approved" : "denied", prose(question), h("span.dim", `by ${by}`))),
  ];
}

/** @param {Step} step */
const stepName = ({ reply }) => (reply.round ? `round ${reply.round}` : "another call");

/** What the request has, or lacks, beside the one that it goes on from. @param {Step} step */
function newsEntries(step) {
  const { follows, exchange: { news, returned } } = step;
  /** @param {Novelty} novelty */
  const entries = ({ fate, at, lines }) => {
    const message = messageAt(step, at);
    if (fate === "changed") return [entry("caution.changed", "changed", h(".dim", `Message ${at + 1}, ${message.role}`), changedLines(lines ?? []))];
    if (fate === "moved") return [entry("caution.moved", "moved", h(".dim", `Now message ${at + 1}`), messageEntries(message))];
    return messageEntries(message);
  };
  const gone = news.filter(({ fate }) => fate === "gone").map(({ at }) => at);
  const results = returned.flatMap((at) => messageAt(step, at).parts).length;
  const handedBack = follows && entry("result.returned", "results",
    fold(".folded", `${plural(results, "result")} of ${stepName(follows)}, as shown there`, () => messageList(step, returned)));
  return [
    follows && gone.length > 0 && entry("caution.gone", "gone",
      fold(".folded", `${plural(gone.length, "message")} that ${stepName(follows)} was sent`, () => messageList(follows, gone))),
    ...news.filter(({ fate }) => fate !== "gone").flatMap((novelty) =>
      returned.includes(novelty.at) ? [novelty.at === returned[0] && handedBack] : entries(novelty)),
  ].filter(Boolean);
}

/** The model last given for a fork, which the next one offers. */
let forkModel = "";

/** The command to copy, or why there is none. @param {Trace} trace @param {Step} step @param {number} round @param {string | null} db */
function forkOffer({ id, fork_refusals }, { index, reply }, round, db) {
  const refusal = fork_refusals[index];
  if (!refusal) return copyButton("Copy fork", () => forkCommand(id, round, db));
  if (!refusal.needs_model) return button(".small", (asked) => asked.replaceWith(h("span.dim", `No fork: ${refusal.reason}`)), "Why no fork?");
  const ask = () => {
    const model = prompt(`To fork this round: ${refusal.reason}`, forkModel || (reply.model.indexOf("/") > 0 ? reply.model : ""))?.trim();
    return model ? forkCommand(id, round, db, (forkModel = model)) : null;
  };
  return copyButton("Copy fork…", ask, refusal.reason);
}

/** @param {Trace} trace @param {Step} step @param {string | null} db */
export function roundCard(trace, step, db) {
  const { reply, exchange, setup, follows } = step;
  const { round } = reply;
  const sent = [...setupEntries(setup, follows?.setup), ...newsEntries(step)];
  const length = exchange.kept + step.added.length;
  const everything = () => [setupEntries(setup), messageList(step, [...Array(length).keys()])];
  const isAside = round && follows?.reply.round && follows.reply.round !== round - 1;
  return h(
    "section.round.card",
    h(
      "header",
      h("h2", round ? link("", traceLink(trace.id, round), `Round ${round}`) : "Other call"),
      exchange.lane !== null && h(`span.chip.agent${laneColour(exchange.lane)}`, trace.lanes[exchange.lane].name),
      reply.purpose !== "agent" && chip("plain", words(reply.purpose)),
      (follows ?? trace.steps[0]).reply.model !== reply.model && chip("plain", reply.model),
      h("span.figures", exchange.figures),
      round !== null && h("span.actions",
        copyButton("Copy link", () => new URL(traceLink(trace.id, round), location.href).href),
        forkOffer(trace, step, round, db)),
    ),
    follows && length > 0 && fold(".request", `The whole request: ${plural(length, "message")}`, everything),
    (sent.length > 0 || follows) && h(".new",
      h("h3", sent.length > 0 ? "New in this round" : "Nothing is new in this round", isAside && [", beside ", link("", traceLink(trace.id, follows.reply.round), stepName(follows))]),
      sent),
    h(".reply", replyEntries(trace.id, step), eventEntries(trace, round)),
  );
}
