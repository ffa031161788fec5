// The page's own counts and labels. Money, durations and endings arrive as text.

import { h } from "./dom.js";
/** @import { Heading } from "./shapes.js" */

const grouping = new Intl.NumberFormat("en-US");

/** @param {number} number */
export const count = (number) => grouping.format(number);

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

const clock = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short", timeStyle: "short" });

/** In the reader's own time zone, year first. @param {string | null} time */
export const moment = (time) => (time ? clock.format(new Date(time)) : "");

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** @param {"good" | "bad" | "warn" | "plain"} tone @param {string} text */
export const chip = (tone, text) => h(`span.chip.${tone}`, text);

/** @param {Heading} heading */
export const endingChip = ({ tone, ending }) => chip(tone, ending);

/** @param {string} status A trial's status, or a verdict. */
export const toneOf = (status) => (status === "pass" ? "good" : status === "fail" ? "bad" : "warn");

/** @param {string} text @param {string} search */
export function hasEveryWord(text, search) {
  const lower = text.toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}
