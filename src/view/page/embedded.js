// Searches the traces that a report holds, as the server searches a project's.

import { wordsOf } from "./sought.js";
/** @import { Content, Row } from "./shapes.js" */

/** What the user, the model and the tools said, in lower case. @param {Content} content */
function saidIn({ messages, rounds, other_calls, exchanges, tool_calls_before_rounds = [], first_calls, turns, output }) {
  const replies = [...rounds, ...other_calls];
  const texts = [
    messages.flatMap((sent) => (typeof sent === "number" ? [] : sent.parts.filter(({ kind }) => kind !== "image").map(({ text }) => text))),
    replies.flatMap(({ text, reasoning, refusal, error }) => [text, reasoning, refusal, error]),
    [...tool_calls_before_rounds, ...replies.flatMap((reply) => reply.tool_calls)].flatMap(({ name, result }) => [name, result]),
    [...first_calls, ...exchanges.flatMap(({ calls }) => calls)].map(({ written }) => written),
    turns.flatMap(({ input, answer }) => [input, answer]),
    output,
  ];
  // Python writes Chinese in JSON as \u escapes.
  return texts.flat().join(" ").replace(/\\u([\da-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16))).toLowerCase();
}

/** The first `limit` rows that hold every word, in a label or in what was said.
 * @param {Row[]} rows @param {string} search @param {number} limit
 * @param {(id: string) => Promise<Content>} contentOf @param {AbortSignal} signal */
export async function rowsHolding(rows, search, limit, contentOf, signal) {
  const found = [];
  for (const row of rows) {
    const said = wordsOf(search).filter((word) => !row.labels.toLowerCase().includes(word));
    const text = said.length > 0 ? saidIn(await contentOf(row.id)) : "";
    signal.throwIfAborted();
    if (said.every((word) => text.includes(word)) && found.push({ ...row, said }) === limit) break;
  }
  return found;
}
