// What an open row of the grid shows: the case's input, settling's evidence, and each trial.

import { h, link, set } from "./dom.js";
import { reasons } from "./findings.js";
import { chip, plural, toneOf } from "./format.js";
import { keptFold } from "./kept.js";
import { acceptedDiffLink, traceLink } from "./links.js";
import { prose, sentence } from "./text.js";
/** @import { Case, Evidence, Source, Trial } from "./shapes.js" */

/** @param {string} name @param {string | false | undefined} text */
const field = (name, text, classes = "") => text && h("dl", h("dt", name), h("dd", prose(text, classes, 400)));

/** @param {Trial} trial @param {string | false} title @param {Source} source */
function trialBlock(trial, title, source) {
  const [trace, accepted] = [trial.trace, trial.accepted].map((id) => (id && source.holds(id) ? id : null));
  const failed = trial.status !== "pass";
  const isQuoted = trial.findings.some(({ actual }) => actual === JSON.stringify(trial.output));
  const links = [
    trace && link(".button", traceLink(trace, failed ? trial.rounds : null), failed && trial.rounds ? `Open round ${trial.rounds}` : "Open trace"),
    trace && accepted && failed && source.aligns(accepted, trace) && link(".button", acceptedDiffLink(accepted, trace), "Diff against accepted"),
    !trial.trace && accepted && link(".button", traceLink(accepted), "Open the accepted trace"),
    trial.trace && !trace && h("span.dim", `Trace ${trial.trace} is not here`),
    failed && trial.accepted && !accepted && h("span.dim", `The accepted trace, ${trial.accepted}, is not here`),
  ];
  const scores = Object.entries(trial.scores ?? {}).map(([name, score]) => h("span.score", h("span.dim", name), ` ${score}`));
  return h(
    ".trial",
    h("header", chip(toneOf(trial.status), trial.status), title && h("strong", title), (trial.trace || !trial.problem) && h("span.dim", plural(trial.rounds, "round")), scores, h("span.actions", links)),
    reasons(trial),
    field("Answer", !isQuoted && trial.output),
    field("Tools", trial.tools),
    field("stderr", trial.stderr, ".code"),
  );
}

/** @param {Trial} trial @param {number} at @param {Source} source */
function sampleMark({ status, trace }, at, source) {
  const [classes, sign] = [`.sample.${toneOf(status)}`, { pass: "✓", fail: "✕" }[status] ?? "?"];
  const mark = trace && source.holds(trace) ? link(classes, traceLink(trace), sign) : h(`span${classes}`, sign);
  const label = `Sample ${at + 1}: ${status}`;
  return set(mark, { title: label, "aria-label": label });
}

/** @param {Case} cell @param {Evidence} evidence @param {Source} source */
function evidenceBlock({ trials, reruns = [] }, { now, accepted, record, remarks }, source) {
  /** @param {string} name @param {string | null} passes @param {Trial[]} samples */
  const side = (name, passes, samples) =>
    passes && h(".evidence-side", h("span.dim", name), h("strong", `${passes} pass`), h("span.samples", samples.map((trial, at) => sampleMark(trial, at, source))));
  return h(
    ".evidence",
    side("Now", now, trials),
    side("With the accepted prompt", accepted, reruns),
    side("In its record", record, []),
    remarks.map((remark) => h("p.dim", sentence(remark))),
  );
}

/** @param {string} key @param {Case} cell @param {string | false} variant @param {Source} source */
function variantTrials(key, cell, variant, source) {
  const { why, trials, standing, evidence, causes = [], reruns = [] } = cell;
  const [counted, extra] = [false, true].map((confirms) => trials.filter((trial) => Boolean(trial.confirms) === confirms));
  const extraBlocks = () => [
    extra.map((trial) => trialBlock(trial, "extra sample", source)),
    reruns.map((trial) => trialBlock(trial, "with the accepted prompt", source)),
  ];
  const saysMore = why && standing !== "failed" && trials.every(({ problem }) => problem !== why);
  return h(
    ".variant-trials",
    variant && h("h3", variant),
    // A reason to skip is the user's own text, and a cause quotes a prompt, so their backquotes stay.
    saysMore && h("p.why", standing === "skipped" ? why : sentence(why)),
    causes.map((text) => h("p.why", text)),
    evidence && evidenceBlock(cell, evidence, source),
    counted.map((trial, at) => trialBlock(trial, counted.length > 1 && `trial ${at + 1}`, source)),
    extra.length + reruns.length > 0 && keptFold(`${key} ${variant}`, ".extra", `Settling's ${plural(extra.length + reruns.length, "extra sample")}`, extraBlocks),
  );
}

/** @param {string} key The row's. @param {{input: string, cells: Case[]}} row @param {string[]} names The variants'. @param {Source} source */
export function caseDetails(key, { input, cells }, names, source) {
  return [
    input && h("dl.input", h("dt", "Input"), h("dd", prose(input, "", 400))),
    cells.map((cell, column) => variantTrials(key, cell, names.length > 1 && names[column], source)),
  ];
}
