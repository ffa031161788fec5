// Figures and labels, worded as the terminal's reports word them.

import { h } from "./dom.js";
/** @import { Labels, Usage } from "./shapes.js" */

const grouping = new Intl.NumberFormat("en-US");

/** @param {number} number */
export const count = (number) => grouping.format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Usage | null} usage */
export const tokens = (usage) => (usage ? count(usage.input + usage.output) : "unknown");

/** @param {number | null} usd */
export function dollars(usd) {
  if (usd === null) return "unknown";
  return `$${usd.toFixed(usd > 0 ? Math.max(2, 1 - Math.floor(Math.log10(usd))) : 2)}`;
}

/** @param {number | null} ms */
export function duration(ms) {
  if (ms === null) return "unknown";
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${ms} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  return `${count(Math.floor(seconds / 60))} min ${String(seconds % 60).padStart(2, "0")} s`;
}

const clock = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "short" });

/** In the reader's own time zone, year first. @param {string | null} time */
export const moment = (time) => (time ? clock.format(new Date(time)) : "");

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** What a trace is a run of. @param {Labels} labels */
export function subject(labels) {
  const trial = (labels.trial ?? 1) > 1 ? `, trial ${labels.trial}` : "";
  const name = labels.case && `${labels.suite ? `${labels.suite}/` : ""}${labels.case}${trial}`;
  if (labels.parent) return `Fork of ${name || labels.parent.id} at round ${labels.parent.round}`;
  if (name) return labels.source === "judge" ? `Judge of ${name}` : name;
  if (labels.conversation) return `Conversation ${labels.conversation}`;
  return labels.format ? `Imported from ${labels.format}` : "Recorded program";
}

/** @param {"good" | "bad" | "warn" | "plain"} tone @param {string} text */
export const chip = (tone, text) => h(`span.chip.${tone}`, text);

/** @param {string | null} ending */
export function endingChip(ending) {
  if (ending === null) return chip("warn", "unfinished");
  if (["rounds", "tool_calls", "tokens", "usd", "seconds"].includes(ending)) return chip("bad", `${words(ending)} budget`);
  return chip(["answered", "idle", "acted"].includes(ending) ? "plain" : "bad", words(ending));
}

/** @param {string} status A trial's status, or a verdict. */
export const toneOf = (status) => (status === "pass" ? "good" : status === "fail" ? "bad" : "warn");

/** @param {string} text @param {string} search */
export function hasEveryWord(text, search) {
  const lower = text.toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}
