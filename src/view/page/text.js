// Shows the text of a trace: prose, JSON, images and changed lines.

import { button, fill, fold, h, set } from "./dom.js";
import { count } from "./format.js";
/** @import { Line } from "./shapes.js" */

const SHOWN_CHARACTERS = 2000;
const INLINE_JSON_CHARACTERS = 120;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const RASTER_IMAGE = /^data:image\/(?:png|jpeg|gif|webp|avif);base64,/i;

/** Text as it is, with its end behind a button when it is long. @param {string} text */
export function prose(text, classes = "", limit = SHOWN_CHARACTERS) {
  const block = h(`.prose${classes}`);
  const more = () => button(".small.more", () => fill(block, text), `Show all ${count(text.length)} characters`);
  fill(block, text.length > limit * 1.2 ? [`${text.slice(0, limit)}… `, more()] : text);
  return block;
}

/** Lays out JSON token by token: parsing and printing it would round large numbers and reorder keys.
 * @param {string} json @param {boolean} indents @param {number} limit Characters, after which it stops. */
function layOut(json, indents, limit = Infinity) {
  let [shown, depth] = ["", 0];
  const newLine = () => (indents ? `\n${"  ".repeat(Math.min(depth, 40))}` : " ");
  for (const [token] of json.matchAll(JSON_TOKEN)) {
    if (shown.length > limit) break;
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token === "{" || token === "[" || token === ",") shown += token + newLine();
    else if (token === "}" || token === "]") shown += newLine() + token;
    else if (token === ":") shown += ": ";
    // Python writes Chinese as \u escapes.
    else shown += token[0] === '"' && token.includes("\\u") ? JSON.stringify(JSON.parse(token)) : token;
  }
  return shown;
}

/** @param {string} text */
function isJson(text) {
  try {
    return /^\s*[{[]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** JSON on a line if it is short and folded if not; any other text as prose. @param {string} text */
export function richText(text) {
  if (!isJson(text)) return prose(text);
  const line = layOut(text, false, 2 * INLINE_JSON_CHARACTERS);
  if (line.length <= INLINE_JSON_CHARACTERS) return prose(line, ".code");
  const summary = [h("code.preview", line.slice(0, 2 * INLINE_JSON_CHARACTERS)), h("span.size", `${count(text.length)} characters`)];
  return fold(".json", summary, () => prose(layOut(text, true), ".code", 10 * SHOWN_CHARACTERS));
}

/** Only a raster image that the trace itself holds is shown. @param {string} url */
export function picture(url) {
  if (RASTER_IMAGE.test(url)) return set(h("img"), { src: url, alt: "An image in the message" });
  return h(".withheld", "Image not loaded: ", h("code", url.length > 200 ? `${url.slice(0, 200)}…` : url));
}

/** @param {Line[]} lines */
export function changedLines(lines) {
  /** @param {Line} line */
  const row = ({ number, added, spans }) => {
    const text = spans.map(([changed, words]) => (changed ? h("mark", words) : words));
    return h(added ? ".added" : ".removed", h("span.number", number), h("span.sign", added ? "+" : "−"), h("span", text));
  };
  return h(".lines", lines.map(row));
}

/** One of the harness's own sentences, with what it puts in backquotes set as code. @param {string} text */
export const sentence = (text) => text.split(/`([^`]+)`/).map((run, at) => (at % 2 ? h("code", run) : run));

/** @type {Record<string, string | undefined>} */
const TERMINAL_STYLES = { 2: ".dim", 7: ".marked", 31: ".bad", 32: ".good" };

/** A line of the terminal's report, with its colours. Escapes in users' text are already made harmless.
 * @param {string} line */
export function terminalLine(line) {
  const [plain, ...runs] = line.split("\u001b[");
  let classes = "";
  const spans = runs.map((run) => {
    const code = run.slice(0, run.indexOf("m"));
    classes = code === "0" ? "" : classes + (TERMINAL_STYLES[code] ?? "");
    return h(`span${classes}`, run.slice(code.length + 1));
  });
  return h("", plain, spans);
}
