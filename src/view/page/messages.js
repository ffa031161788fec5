// Messages, replies and tool calls.

import { fold, h } from "./dom.js";
import { plural } from "./format.js";
import { picture, prose, richText } from "./text.js";
/** @import { Child } from "./dom.js" */
/** @import { Call, CallDetail, Piece, Said, Step } from "./shapes.js" */

/** A labelled line of a conversation. @param {string} kind @param {string} label @param {Child[]} body */
export const entry = (kind, label, ...body) => h(`.entry.${kind}`, h(".who", label), h(".what", ...body));

/** Text behind its first line. @param {string} text */
export const foldedText = (text) => fold(".folded", h("span.preview", text.slice(0, 300)), () => prose(text, "", 20_000));

/** @param {string | undefined} name @param {string} [aside] */
const toolName = (name, aside) => name && h(".tool-name", h("code", name), aside && h("span.dim", aside));

/** @param {Piece} piece @param {string} role @param {(id?: string) => string | undefined} nameOf */
function pieceEntry({ kind, text, name, id }, role, nameOf = () => undefined) {
  switch (kind) {
    case "text": return entry(role, role, role === "system" ? foldedText(text) : richText(text));
    case "image": return entry(role, role, picture(text));
    case "reasoning": return entry("thinking", "thinking", foldedText(text));
    case "refusal": return entry("failure", "refusal", prose(text));
    case "call": return entry("call", "calls", toolName(name), richText(text));
    case "result": return entry("result", "result", toolName(name ?? nameOf(id)), richText(text));
    case "error": return entry("failure", "tool error", toolName(name ?? nameOf(id)), richText(text));
    default: return entry("thinking", "block", richText(text));
  }
}

/** @param {Said} message @param {Call[]} [calls] Those that it may answer: some protocols give a result no name. */
export function messageEntries({ role, parts }, calls = []) {
  if (parts.length === 0) return [entry(role, role, h("span.dim", "(empty)"))];
  return parts.map((piece) => {
    const call = calls.find((call) => call.id === piece.id);
    const failed = piece.kind === "result" && call?.is_error && call.result === piece.text;
    return pieceEntry(failed ? { ...piece, kind: "error" } : piece, role, () => call?.name);
  });
}

/** @param {Call} call @param {CallDetail} detail @param {boolean} withResult */
export function callEntries(call, { written, latency }, withResult) {
  const origin = call.origin && ["canned", "injected"].includes(call.origin) ? call.origin : "";
  const asked = entry("call", "calls", toolName(call.name, latency ?? origin), richText(written));
  if (call.result === null || !withResult) return [asked];
  return [asked, pieceEntry({ kind: call.is_error ? "error" : "result", text: call.result }, "tool")];
}

/** All that came back from one call. @param {Step} step @param {(call: Call) => boolean} showsResult */
export function replyEntries({ reply, exchange }, showsResult) {
  const pieces = [
    { kind: "reasoning", text: reply.reasoning ?? "" },
    { kind: "text", text: reply.text?.trim() ? reply.text : "" },
    { kind: "refusal", text: reply.refusal ?? "" },
    ...exchange.attachments,
  ];
  const entries = [
    exchange.attempts.length > 0 &&
      entry("caution", "retried", fold(".folded", plural(exchange.attempts.length, "failed attempt"), () =>
        exchange.attempts.map((attempt) => prose(attempt)))),
    ...pieces.filter((piece) => piece.text).map((piece) => pieceEntry(piece, "assistant")),
    ...reply.tool_calls.flatMap((call, at) => callEntries(call, exchange.calls[at], showsResult(call))),
    exchange.stop && entry("caution", "stopped", exchange.stop),
    reply.error !== null && entry("failure", "error", prose(reply.error)),
  ].filter(Boolean);
  return entries.length > 0 ? entries : [entry("assistant", "assistant", h("span.dim", "(no text)"))];
}

/** Whether a message only hands the model its own reply back. @param {Said} message @param {Step} step */
export function echoes({ role, parts }, { reply, exchange }) {
  /** @param {Piece} piece */
  const isFromReply = ({ kind, text, name }) => {
    if (kind === "call") return reply.tool_calls.some((call, at) => call.name === name && isSameJson(exchange.calls[at].written, text));
    if (kind === "text") return (reply.text ?? "").includes(text.trim());
    return kind === "reasoning" || kind === "block";
  };
  return role === "assistant" && parts.every(isFromReply);
}

/** SDKs space the arguments anew when they send them back. @param {string} one @param {string} other */
const isSameJson = (one, other) => one.replace(/\s/g, "") === other.replace(/\s/g, "");
