// Messages, replies and tool calls.

import { fold, h, link } from "./dom.js";
import { plural } from "./format.js";
import { traceLink } from "./links.js";
import { holdsSought, marked } from "./sought.js";
import { picture, prose, richText } from "./text.js";
/** @import { Child } from "./dom.js" */
/** @import { Call, CallDetail, Piece, Said, Step } from "./shapes.js" */

/** A labelled line of a conversation. @param {string} kind @param {string} label @param {Child[]} body */
export const entry = (kind, label, ...body) => h(`.entry.${kind}`, h(".who", label), h(".what", ...body));

/** Text behind its first line. @param {string} text */
export const foldedText = (text) => fold(".folded", h("span.preview", text.slice(0, 300)), () => prose(text, "", 20_000), holdsSought(() => text));

/** @param {string | undefined} name @param {Child[]} asides */
const toolName = (name, ...asides) => name && h(".tool-name", h("code", marked(name)), ...asides);

/** What a tool returned. Lines of output are set in a fixed font. @param {string} text */
const resultText = (text) => (text ? richText(text, text.trim().includes("\n") ? ".code" : "") : h("span.dim", "(empty)"));

/** @param {Piece} piece @param {string} role */
function pieceEntry({ kind, text, name, answers }, role) {
  const answered = toolName(name, answers && h("code.dim", answers));
  switch (kind) {
    case "text": return entry(role, role, role === "system" ? foldedText(text) : richText(text));
    case "image": return entry(role, role, picture(text));
    case "reasoning": return entry("thinking", "thinking", foldedText(text));
    case "refusal": return entry("failure", "refusal", prose(text));
    case "call": return entry("call", "calls", toolName(name), richText(text));
    case "result": return entry("result", "result", answered, resultText(text));
    case "error": return entry("failure", "tool error", answered, resultText(text));
    default: return entry("thinking", "block", richText(text));
  }
}

/** @param {Said} message */
export function messageEntries({ role, parts }) {
  return parts.length > 0 ? parts.map((piece) => pieceEntry(piece, role)) : [entry(role, role, h("span.dim", "(empty)"))];
}

/** A call with its result. @param {string} id The trace's. @param {Call} call @param {CallDetail} detail */
export function callBlock(id, { name, result, files }, { written, has_failed, remarks, repeats }) {
  const repeat = repeats && link(".chip.warn", traceLink(id, repeats[0] || null), repeats[1]);
  const asides = remarks.map(([tone, remark]) => h(`span.remark.${tone}`, remark));
  return h(
    ".tool-call",
    entry("call", "calls", toolName(name, repeat, asides), richText(written)),
    entry(has_failed ? "failure" : "result", has_failed ? "tool error" : "result", result === null ? h("span.dim", "none recorded") : resultText(result)),
    files && entry("setting", "files", prose(files.join("\n"), ".code")),
  );
}

/** All that came back from one call. @param {string} id The trace's. @param {Step} step */
export function replyEntries(id, { reply, exchange }) {
  const { parts, attempts, response } = exchange;
  const pieces = parts.length > 0 ? parts : [
    { kind: "reasoning", text: reply.reasoning ?? "" },
    { kind: "text", text: reply.text ?? "" },
    { kind: "refusal", text: reply.refusal ?? "" },
  ];
  const entries = [
    attempts.length > 0 && entry("caution", "retried",
      fold(".folded", plural(attempts.length, "failed attempt"), () => attempts.map((attempt) => prose(attempt)), holdsSought(() => attempts.join(" ")))),
    ...pieces.filter((piece) => piece.text.trim()).map((piece) => pieceEntry(piece, reply.incomplete ? "partial" : "assistant")),
    ...(reply.other_choices ?? []).map((text) => entry("thinking", "or", richText(text))),
    ...reply.tool_calls.map((call, at) => callBlock(id, call, exchange.calls[at])),
    ...exchange.cautions.map(([label, text]) => entry("caution", label, prose(text))),
    reply.error !== null && entry("failure", "error", prose(reply.error)),
    response && entry("setting", `HTTP ${response[0]}`, resultText(response[1])),
  ].filter(Boolean);
  return entries.length > 0 ? entries : [entry("assistant", "assistant", h("span.dim", "(no text)"))];
}
