// What a run has to say beside its figures, in the terminal's words.

import { copyButton, h } from "./dom.js";
import { chip } from "./format.js";
import { sentence, terminalLine } from "./text.js";
/** @import { Notice } from "./shapes.js" */

/** A sentence that ends with a command to type. */
const SUGGESTION = /^(.*?: )(evalharness .*)$/;

/** @param {string} command */
export const commandLine = (command) => h("span.command", h("code", command), copyButton("Copy", () => command));

/** @param {string} text @param {(text: string) => import("./dom.js").Child} otherwise */
function withCommand(text, otherwise) {
  const [, lead, command] = SUGGESTION.exec(text) ?? [];
  return command ? h("", lead, commandLine(command)) : otherwise(text);
}

/** @param {Notice[]} notices */
export function noticeList(notices) {
  /** @param {Notice} notice */
  const block = ({ label, tone, heading, lines }) => {
    // Other lines may be a user's text, which is no command of ours.
    const shown = lines.map((line) => (line.startsWith("To ") ? withCommand(line, terminalLine) : terminalLine(line)));
    const title = label === "HINT" ? withCommand(heading, sentence) : sentence(heading);
    return h(".notice", h("span", chip(tone, label.toLowerCase())), h("", h("", title), lines.length > 0 && h(".terminal", shown.flat())));
  };
  return notices.length > 0 && h(".notices.card", notices.map(block));
}

/** @param {string[]} reasons Why some suites or models were not replayed. */
export function leftOutList(reasons) {
  return noticeList(reasons.map((why) => {
    const [heading, ...lines] = why.split("\n");
    return { label: "LEFT OUT", tone: "warn", heading, lines };
  }));
}

/** @param {string[]} notes What a replay said along the way. */
export const noteList = (notes) => noticeList(notes.map((heading) => ({ label: "NOTE", tone: "plain", heading, lines: [] })));

/** @param {string[]} remarks */
export const remarkList = (remarks) => h("ul.remarks", remarks.map((remark) => h("li", sentence(remark))));
