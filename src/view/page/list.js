// The Traces view: a page of the list, with search.

import { button, emptyState, fill, h, link, searchBox, set } from "./dom.js";
import { count, endingChip, moment, plural } from "./format.js";
import { rememberQuery, traceLink } from "./links.js";
import { noticeList } from "./notices.js";
import { PAGE_ROWS } from "./source.js";
/** @import { Row, Source, View } from "./shapes.js" */

const TYPING_MS = 120;

/** @param {Row} row */
function listRow(row) {
  const { heading } = row;
  const cells = [
    h("span.subject", h("span", h("strong", heading.subject), h("code.dim", row.id)), h("span.opening", row.opening)),
    h("span.wide.model", row.model),
    h("span", endingChip(heading)),
    h("span.figure", heading.rounds),
    h("span.figure.wide", heading.tokens),
    h("span.figure.wide", heading.cost),
    h("span.figure.wide", heading.time),
    h("span.figure.wide.dim", moment(row.started)),
  ];
  return link(".listed.stop", traceLink(row.id), cells);
}

function listHeader() {
  const figures = ["Tokens", "Cost", "Time", "Started"].map((name) => h("span.figure.wide", name));
  return h(".listed.heading", h("span", "Trace"), h("span.wide", "Model"), h("span", "Ending"), h("span.figure", "Rounds"), figures);
}

/** @param {Source} source */
function noTraces(source) {
  if (!source.watch) return emptyState("This report holds no traces", source.caveats.join(" ") || "No trial of the run has a finished recording.");
  return emptyState("No traces yet", "They appear here as soon as they are written.", [
    ["evalharness record -- python agent.py", "Record your own program"],
    ["evalharness run --record", "Record your suites"],
    ["evalharness import FILE", "Read another tool's traces"],
    ["evalharness init", "Start with an example"],
  ]);
}

/** @param {Source} source @param {URLSearchParams} query @returns {Promise<View>} */
export async function listView(source, query) {
  let search = query.get("search") ?? "";
  let page = Math.max(0, (Math.floor(Number(query.get("page"))) || 1) - 1);
  let request = new AbortController();
  let typing = 0;
  const [results, total] = [h(".results"), h("span.dim")];
  const box = searchBox("Search traces", search, (text) => {
    clearTimeout(typing);
    typing = setTimeout(() => turnTo(text, 0), TYPING_MS);
  });

  async function load() {
    request.abort();
    request = new AbortController();
    const { rows, more, total: all, left_out } = await source.list(search, page, request.signal);
    const focused = results.querySelector(":focus")?.getAttribute("href");
    /** @param {string} label @param {number} by */
    const turner = (label, by) => button("", () => turnTo(search, page + by).then(() => scrollTo(0, 0)), label);
    const range = rows.length > 0 && `${count(page * PAGE_ROWS + 1)}–${count(page * PAGE_ROWS + rows.length)}`;
    const pager = (page > 0 || more) && h(".pager", page > 0 && turner("Previous", -1), h("span.dim", range), more && turner("Next", 1));
    const lines = rows.map(listRow);
    const nothing = () => (all === 0 ? noTraces(source) : emptyState("No trace matches", "A trace must hold every word of the search."));
    fill(total, all > 0 && plural(all, "trace"));
    const unread = noticeList(left_out.map((heading) => ({ label: "NOT READ", tone: "warn", heading, lines: [] })));
    fill(results, unread, rows.length > 0 ? h(".card.table", listHeader(), lines) : nothing(), pager);
    box.hidden = all === 0;
    results.removeAttribute("aria-busy");
    lines.find((line) => line.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }

  /** @param {string} text @param {number} number */
  async function turnTo(text, number) {
    if (!results.isConnected) return;
    [search, page] = [text, number];
    rememberQuery("traces", { search, page: page > 0 ? String(page + 1) : "" });
    set(results, { "aria-busy": "true" });
    await load().catch((error) => {
      if (error.name !== "AbortError") fill(results, emptyState("The search failed", error.message));
    });
  }

  await load();
  const node = h("", h("header.toolbar", h("h1", "Traces"), total, box), source.caveats.map((caveat) => h("p.caveat", caveat)), results);
  return { title: "Traces", node, refresh: load };
}
