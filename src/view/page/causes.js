// A cause that `blame` found, on the diff of the text that it is in.

import { h, link } from "./dom.js";
import { chip, plural } from "./format.js";
import { keptFold } from "./kept.js";
import { causeDiffLink } from "./links.js";
import { boxedLines, prose, sentence } from "./text.js";
/** @import { Cause, GuiltyEdit, Line, Source } from "./shapes.js" */

/** Among more lines than this, a cause would have to be looked for. */
const MOST_BYSTANDERS = 12;

/** @param {Line} line */
const lineKey = ({ number, added, spans }) => JSON.stringify([number, added, spans.map(([, words]) => words).join("")]);

/** @param {GuiltyEdit} edit */
const guiltyKeys = ({ lines, guilty }) => guilty.map((at) => lineKey(lines[at]));

/** The lines that `blame` names for a trace's case, for `blamedLines`. @param {Source} source @param {string} id */
export async function blameOn(source, id) {
  const replayed = await source.replayed("run").catch(() => null);
  const causes = replayed?.run?.suites.flatMap((suite) => suite.causes) ?? [];
  return causes.filter(({ traces }) => traces.includes(id)).flatMap(({ edits }) => edits.flatMap(guiltyKeys));
}

/** Changed lines, with the cause marked if it is among them.
 * @param {Line[]} lines @param {string[]} blame @param {string} [foldKey] If a long diff is to start folded. */
export function blamedLines(lines, blame, foldKey) {
  const keys = new Set(blame);
  const guilty = new Set(keys.size > 0 ? lines.filter((line) => keys.has(lineKey(line))) : []);
  const [all, others] = [() => boxedLines(lines, guilty), lines.length - guilty.size];
  if (guilty.size === 0) return [all()];
  if (others <= MOST_BYSTANDERS) return [h("p.blamed", `The bold lines are the cause.${others > 0 ? " The others changed too." : ""}`), all()];
  const title = `With the ${plural(others, "other line")} that changed`;
  const rest = foldKey ? [keptFold(foldKey, ".extra", title, all)] : [h("p.blamed", title), all()];
  return [h("p.blamed", "These lines are the cause."), boxedLines([...guilty], guilty), ...rest];
}

/** @param {GuiltyEdit} edit @param {string} subject */
function editBlock(edit, subject) {
  const { heading, change, lines, guilty } = edit;
  const blame = guilty.length < lines.length ? guiltyKeys(edit) : [];
  return h(".edit", h("h3", sentence(heading)), lines.length > 0 ? blamedLines(lines, blame, `${subject} ${heading}`) : h("p", change));
}

/** @param {Cause} cause @param {Source} source */
export function causeCard({ subject, claim, edits, cases, evidence, caveats, divergence }, source) {
  const diff = divergence && source.aligns(...divergence.traces) && link(".button", causeDiffLink(...divergence.traces), "Diff without and with it");
  return h(
    "section.cause.card",
    h("header", chip("bad", "cause"), h("h2", `${subject}: ${claim}`), h("span.actions", diff)),
    edits.map((edit) => editBlock(edit, subject)),
    h("dl", h("dt", "Cases"), h("dd", prose(cases.join(", "), "", 400)), h("dt", "Evidence"), h("dd", h("p.headline", evidence), divergence && h("p", divergence.sentence))),
    caveats.map((caveat) => h("p", caveat)),
  );
}
