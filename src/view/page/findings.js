// Why a trial did not pass.

import { h } from "./dom.js";
import { prose } from "./text.js";
/** @import { Finding, Run, Source, Trial } from "./shapes.js" */

/** @param {Finding} finding */
function findingBlock({ place, expected, actual, is_error }) {
  return h(
    ".finding",
    h("dl", h("dt", "Expected"), h("dd", prose(expected)), h("dt", is_error ? "No verdict" : "Actual"), h("dd", prose(actual))),
    place && h(".place", h("code", `${place.file}:${place.line}`), h("code.source", place.text)),
  );
}

/** @param {Pick<Trial, "problem" | "findings">} trial */
export const reasons = (trial) => [trial.problem && h("p.problem", trial.problem), ...trial.findings.map(findingBlock)];

/** @param {Run[]} runs @param {string} id */
function trialIn(runs, id) {
  for (const scored of runs.flatMap((run) => run.suites).flatMap((suite) => suite.variants).flatMap((variant) => variant.cases)) {
    const trial = scored.trials.find((trial) => trial.trace === id);
    if (trial) return { scored, trial };
  }
  return null;
}

/** The trial that a trace is the run of. @param {Source} source @param {string} id */
export async function trialOf(source, id) {
  const { run } = await source.replayed("run");
  return trialIn(run ? [run] : [], id) ?? trialIn((await source.replayed("comparison")).comparisons, id);
}
