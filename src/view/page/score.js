// The Score view: what `score` found, check by check.

import { h, link } from "./dom.js";
import { plural } from "./format.js";
import { traceLink, whereLink } from "./links.js";
import { commandLine, remarkList } from "./notices.js";
import { faultCondition } from "./source.js";
import { figureTable } from "./tables.js";
import { prose } from "./text.js";
/** @import { Examples, Score, Source, View } from "./shapes.js" */

/** @param {Examples} examples @param {Source} source */
function examplesCard({ check, kind, claim, traces, command }, source) {
  const lines = traces.map(([id, actual]) => [h("dt", source.holds(id) ? link(".stop", traceLink(id), h("code", id)) : h("code", id)), h("dd", prose(actual, "", 300))]);
  const all = kind !== "disputed" && traces.length > 0 && link(".button", whereLink(faultCondition(check, kind === "error")), "List them");
  return h(`section.examples.card.${kind === "fail" ? "bad" : "warn"}`, h("header", h("h2", h("span.check", check), " ", claim), all), h("dl", lines), command && commandLine(command));
}

/** @param {Score} score @param {Source} source @returns {View} */
export function scoreView({ title, scope, table, groups, examples, notes }, source) {
  const node = h(
    ".score",
    h("header.toolbar", h("h1", title, scope)),
    source.caveats.map((caveat) => h("p.caveat", caveat)),
    figureTable(table),
    examples.map((each) => examplesCard(each, source)),
    groups && [h("h2.section", `By ${groups.header[0]}: ${plural(groups.rows.length / table.rows.length, "group")}`), figureTable(groups)],
    remarkList(notes),
  );
  return { title, node };
}
