// A cause that `blame` found, on the diff of the text that it is in.

import { h, link } from "./dom.js";
import { chip } from "./format.js";
import { causeDiffLink } from "./links.js";
import { changedLines, prose, sentence } from "./text.js";
/** @import { Cause, GuiltyEdit, Source } from "./shapes.js" */

/** @param {GuiltyEdit} edit */
function editBlock({ heading, change, lines, guilty }) {
  const diff = changedLines(lines);
  const hasOthers = guilty.length < lines.length;
  if (hasOthers) [...diff.children].forEach((row, at) => row.classList.add(guilty.includes(at) ? "guilty" : "bystander"));
  return h(
    ".edit",
    h("h3", sentence(heading), hasOthers && h("span.dim", " The marked lines are the cause. The others changed too.")),
    lines.length > 0 ? diff : h("p", change),
  );
}

/** @param {Cause} cause @param {Source} source */
export function causeCard({ subject, claim, edits, cases, evidence, caveats, divergence }, source) {
  const diff = divergence && source.aligns(...divergence.traces) && link(".button", causeDiffLink(...divergence.traces), "Diff without and with it");
  return h(
    "section.cause.card",
    h("header", chip("bad", "cause"), h("h2", `${subject}: ${claim}`), h("span.actions", diff)),
    edits.map(editBlock),
    h("dl", h("dt", "Cases"), h("dd", prose(cases.join(", "), "", 400)), h("dt", "Evidence"), h("dd", h("p.headline", evidence), divergence && h("p", divergence.sentence))),
    caveats.map((caveat) => h("p", caveat)),
  );
}
