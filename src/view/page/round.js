// One round: what the model had seen before, what is new to it, and what it replied.

import { button, copyButton, fold, h, lazyList, link } from "./dom.js";
import { chip, plural, words } from "./format.js";
import { forkCommand, traceLink } from "./links.js";
import { entry, foldedText, messageEntries, replyEntries } from "./messages.js";
import { holdingMissed, marked } from "./sought.js";
import { boxedLines, prose, richText } from "./text.js";
import { laneColour } from "./timeline.js";
/** @import { Exchange, Line, Novelty, Setup, Step, Trace, TraceEvent } from "./shapes.js" */

const UNFOLDED_LINES = 12;

/** One message of a request, from the request that first sent it. @param {Step} step @param {number} at */
function messageAt(step, at) {
  let sender = step;
  while (sender.base && at < sender.exchange.kept) sender = sender.base;
  return sender.added[at - sender.exchange.kept];
}

/** @param {Step} step @param {number[]} places */
const messageList = (step, places) => lazyList(places, (at) => h("", messageEntries(messageAt(step, at))), { batch: 50, height: 40 }).node;

/** A setting's changed lines, folded if they are many. @param {Line[]} lines */
const settingDiff = (lines = []) => lines.length > 0 &&
  fold(".folded.edits", plural(lines.length, "changed line"), () => boxedLines(lines), lines.length <= UNFOLDED_LINES);

/** @param {Setup["tools"]} tools */
function toolList(tools) {
  const definitions = () => tools.map((tool) => h(".definition", h("code", marked(tool.name)), prose(tool.description, ".dim"), richText(tool.parameters)));
  const names = h("span.preview", tools.map((tool) => tool.name).join(", ") || "none");
  return fold(".folded", names, definitions, holdingMissed(() => tools.flatMap(Object.values)).length > 0);
}

/** The settings, or only those that differ from `before`. @param {Setup} setup @param {Setup} [before] @param {Exchange["edits"]} [edits] */
function setupEntries({ system, tools, params, path, headers, body }, before, edits) {
  // A call that is no conversation has nothing else to show.
  const known = path ? undefined : before;
  return [
    path && entry("setting", "request", prose(path, ".code")),
    headers !== (known?.headers ?? "") && entry("setting", "headers", prose(headers.trim() || "none", ".code")),
    body && entry("setting", "body", richText(body, ".code")),
    params !== (known?.params ?? null) && entry("setting", "params", richText(params ?? "{}")),
    JSON.stringify(tools) !== JSON.stringify(known?.tools ?? []) && entry("setting", "tools", toolList(tools), settingDiff(edits?.tools)),
    system !== (known?.system ?? null) && entry("system", "system", foldedText(system ?? "(none)"), settingDiff(edits?.system)),
  ].filter(Boolean);
}

/** @param {TraceEvent[]} events */
export const eventEntries = (events) => events.map(({ kind, label, text, remark }) => entry(kind, label, richText(text), remark && h("span.dim", remark)));

/** The texts in which a search finds a word that the round does not show as written, such as one within JSON's punctuation.
 * @param {Step} step */
function missedEntries({ added, reply, exchange }) {
  const texts = holdingMissed(() => [
    ...added.flatMap(({ parts }) => parts).filter(({ kind }) => kind !== "image").map(({ text }) => text),
    ...exchange.calls.map(({ written }) => written),
    ...[reply.text, ...reply.tool_calls.map(({ result }) => result)].map((text) => text ?? ""),
  ]);
  return texts.map((text) => entry("setting", "as written", prose(text, ".code")));
}

/** @param {Step} step */
const stepName = ({ reply }) => (reply.round ? `round ${reply.round}` : "another call");

/** What the request has, or lacks, beside the one that it goes on from. @param {Step} step */
export function newsEntries(step) {
  const { follows, exchange: { news, returned } } = step;
  /** @param {Novelty} novelty */
  const entries = ({ fate, at, lines }) => {
    const message = messageAt(step, at);
    if (fate === "changed") return [entry("caution.changed", "changed", h(".dim", `Message ${at + 1}, ${message.role}`), boxedLines(lines ?? []))];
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
  const sent = [...setupEntries(setup, follows?.setup, exchange.edits), ...newsEntries(step)];
  const length = exchange.kept + step.added.length;
  const everything = () => [setupEntries(setup), messageList(step, [...Array(length).keys()])];
  const version = reply.model_version !== follows?.reply.model_version && !reply.model.endsWith(reply.model_version ?? "") && reply.model_version;
  const isAside = round && follows?.reply.round && follows.reply.round !== round - 1;
  return h(
    "section.round.card",
    h(
      "header",
      h("h2", round ? link("", traceLink(trace.id, round), `Round ${round}`) : "Other call"),
      exchange.lane !== null && h(`span.chip.agent${laneColour(exchange.lane)}`, trace.lanes[exchange.lane].name),
      reply.purpose !== "agent" && chip("plain", words(reply.purpose)),
      (follows?.reply ?? trace.rounds[0])?.model !== reply.model && reply.model && chip("plain", reply.model),
      h("span.figures", exchange.figures, version && ` · ${version}`),
      round !== null && h("span.actions",
        copyButton("Copy link", () => new URL(traceLink(trace.id, round), location.href).href),
        forkOffer(trace, step, round, db)),
    ),
    follows && length > 0 && fold(".request", `The whole request: ${plural(length, "message")}`, everything),
    (sent.length > 0 || (follows && length > 0)) && h(".new",
      h("h3", sent.length > 0 ? "New in this round" : "Nothing is new in this round", isAside && [", beside ", link("", traceLink(trace.id, follows.reply.round), stepName(follows))]),
      sent),
    h(".reply", replyEntries(trace.id, step), eventEntries(exchange.events), missedEntries(step)),
  );
}
