// Shows the text of a trace: prose, JSON, images and changed lines.

import { button, fill, fold, h, lazyList, set } from "./dom.js";
import { count, plural } from "./format.js";
import { holdsSought, marked } from "./sought.js";
/** @import { Line } from "./shapes.js" */

const SHOWN_CHARACTERS = 2000;
const INLINE_JSON_CHARACTERS = 120;
const UNFOLDED_CODE_CHARACTERS = 600;
const SHOWN_LINES = 200;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const RASTER_IMAGE = /^data:image\/(?:png|jpeg|gif|webp|avif);base64,/i;
/** Those formats' first bytes in base64, wherever a tool or a protocol puts them. JSON may escape a slash. */
const EMBEDDED_IMAGE = /(?:data:image\\*\/\w+;base64,|(?<![\w+/-]))((?:iVBORw0KGgo|(?:\\*\/|_)9j(?:\\*\/|_)|R0lGOD[dl]h|UklGR[\w+/-]{6}XRUJQ)[\w+/-]{20}[\w+/-]*(?:\\+\/[\w+/-]*)*=*)/g;
/** @type {Record<string, string | undefined>} */
const IMAGE_TYPES = { i: "png", R: "gif", U: "webp" };

/** Text as it is. When it is long, a button shows all of it in a box that scrolls, and folds it again. @param {string} text */
export function prose(text, classes = "", limit = SHOWN_CHARACTERS) {
  if (text.length <= limit * 1.2) return h(`.prose${classes}`, marked(text));
  const body = h(`.prose${classes}`);
  /** @param {boolean} isWhole */
  const show = (isWhole) => {
    body.classList.toggle("whole", isWhole);
    fill(body, marked(isWhole ? text : `${text.slice(0, limit)}…`));
    fill(toggle, isWhole ? "Show less" : `Show all ${count(text.length)} characters`);
  };
  const toggle = button(".small.more", () => {
    show(!body.classList.contains("whole"));
    toggle.scrollIntoView({ block: "nearest" });
  });
  show(holdsSought(() => text));
  return h("", body, toggle);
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
    else if (token[0] !== '"' || !token.includes("\\")) shown += token;
    else {
      const [text, margin] = [JSON.parse(token), depth > 0 ? `${newLine()}  ` : "\n"];
      // Python writes Chinese as \u escapes, which this spells out.
      shown += indents && text.includes("\n") ? `"""${margin}${text.split("\n").join(margin)}"""` : JSON.stringify(text);
    }
  }
  return shown;
}

/** @param {string} text */
function isJson(text) {
  try {
    return /^\s*[{["]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** JSON on a line if it is short, and folded if it is long. @param {string} json */
function jsonText(json) {
  const line = layOut(json, false, 2 * INLINE_JSON_CHARACTERS);
  const laidOut = () => layOut(json, true);
  if (json.includes("\\n") && json.length <= UNFOLDED_CODE_CHARACTERS) return prose(laidOut(), ".code");
  if (line.length <= INLINE_JSON_CHARACTERS) return prose(line, ".code");
  const summary = [h("code.preview", line.slice(0, 2 * INLINE_JSON_CHARACTERS)), h("span.size", `${count(json.length)} characters`)];
  return fold(".json", summary, () => prose(laidOut(), ".code", 10 * SHOWN_CHARACTERS), holdsSought(laidOut));
}

/** The text with a label for each image that it holds, and those images. @param {string} text */
function picturesApart(text) {
  /** @type {HTMLElement[]} */
  const pictures = [];
  const rest = text.replace(EMBEDDED_IMAGE, (written, /** @type {string} */ data, /** @type {number} */ at) => {
    // A diff keeps only the start of an image that did not change.
    if (text[at + written.length] === "…") return written;
    const base64 = data.replaceAll("\\", "").replaceAll("-", "+").replaceAll("_", "/");
    const image = picture(`data:image/${IMAGE_TYPES[base64[0]] ?? "jpeg"};base64,${base64}`);
    image.addEventListener("error", () => image.replaceWith(prose(written, ".code", 200)));
    return `(image ${pictures.push(image)}, ${count(written.length)} characters)`;
  });
  return { rest, pictures };
}

/** JSON laid out, any other text as prose, and the images in either. @param {string} text */
export function richText(text, classes = "") {
  const { rest, pictures } = picturesApart(text);
  const shown = isJson(rest) ? jsonText(rest) : prose(rest, classes);
  return pictures.length > 0 ? h("", shown, pictures) : shown;
}

/** Only a raster image that the trace itself holds is shown. @param {string} url */
export function picture(url) {
  if (RASTER_IMAGE.test(url)) return set(h("img"), { src: url, alt: "An image in the message" });
  return h(".withheld", "Image not loaded: ", prose(url, ".code", 200));
}

/** @param {Line[]} lines @param {Set<Line>} guilty Those that `blame` names. */
function changedLines(lines, guilty) {
  /** @param {Line} line */
  const row = (line) => {
    const { number, added, spans } = line;
    const blamed = guilty.size === 0 ? "" : guilty.has(line) ? ".guilty" : ".bystander";
    const { rest, pictures } = picturesApart(spans.map(([, words]) => words).join(""));
    const text = pictures.length > 0 ? [...marked(rest), ...pictures] : spans.flatMap(([changed, words]) => (changed ? h("mark", marked(words)) : marked(words)));
    return h((added ? ".added" : ".removed") + blamed, h("span.number", number), h("span.sign", added ? "+" : "−"), h("span", text));
  };
  return h(".lines", lines.map(row));
}

/** @param {Line[]} lines */
const textOf = (lines) => lines.map(({ spans }) => spans.map(([, words]) => words).join("")).join("\n");

/** A diff. A long one is counted, and drawn in a box as that scrolls. @param {Line[]} lines @param {Set<Line>} guilty */
export function boxedLines(lines, guilty = new Set()) {
  if (lines.length <= SHOWN_LINES && textOf(lines).replace(EMBEDDED_IMAGE, "").length <= 10 * SHOWN_CHARACTERS) return changedLines(lines, guilty);
  const pages = Array.from({ length: Math.ceil(lines.length / SHOWN_LINES) }, (_, at) => lines.slice(at * SHOWN_LINES, (at + 1) * SHOWN_LINES));
  const list = lazyList(pages, (page) => changedLines(page, guilty), { batch: 1, height: 21 * SHOWN_LINES });
  list.reveal(pages.findIndex((page) => page.some((line) => guilty.has(line)) || holdsSought(() => textOf(page))));
  return h("", h(".tally.dim", `${plural(lines.length, "changed line")}, all in this box`), h(".whole.of-lines", list.node));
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
