// The Traces view: a page of the list, with search.

import { filterBar } from "./attributes.js";
import { button, emptyState, fill, h, link, searchBox, set } from "./dom.js";
import { TYPING_MS } from "./finder.js";
import { count, endingChip, moment, plural } from "./format.js";
import { diffLink, foundLink, rememberQuery } from "./links.js";
import { noticeList } from "./notices.js";
import { PAGE_ROWS } from "./source.js";
/** @import { Row, Source, View } from "./shapes.js" */

/** Where the list was when it was last left. */
let leftAt = { address: "", top: 0, row: "" };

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
  return set(link(".listed.stop", foundLink(row.id, row.said?.join(" ") ?? ""), cells), { "data-id": row.id });
}

function listHeader() {
  const figures = ["Tokens", "Cost", "Time", "Started"].map((name) => h("span.figure.wide", name));
  return h(".listed.heading", h("span", "Trace"), h("span.wide", "Model"), h("span", "Ending"), h("span.figure", "Rounds"), figures);
}

/** @param {Source} source */
function noTraces(source) {
  if (source.score) return emptyState("This report holds no traces", source.caveats.join(" ") || "It keeps only those that did not pass.");
  if (!source.watch) return emptyState("This report holds no traces", source.caveats.join(" ") || "No trial of the run has a finished recording.");
  return emptyState("No traces yet", "They appear here as soon as they are written.", [
    ["evalharness record -- python agent.py", "Record your own program"],
    ["evalharness run --record", "Record your suites"],
    ["evalharness import FILE", "Read another tool's traces"],
    ["evalharness init", "Start with an example"],
  ]);
}

/** The two traces to diff. A third takes the place of the first. @param {string[]} ids @param {() => void} changed */
function picker(ids, changed) {
  const node = h(".picked.card");
  /** @type {Map<string, number>} */
  const starts = new Map();

  function draw() {
    const [a, b] = ids.toSorted((one, other) => (starts.get(one) ?? NaN) - (starts.get(other) ?? NaN) || 0);
    const next = b ? link(".button.to-diff", diffLink(a, b), "Diff these two") : h("span.dim", "Pick another trace to diff it with.");
    fill(node, ids.map((id) => h("code", id)), next, button(".small", () => pick([]), "Clear"));
    node.hidden = ids.length === 0;
    for (const box of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll(".pickable input"))) box.checked = ids.includes(box.value);
  }

  /** @param {string[]} picked */
  function pick(picked) {
    ids.splice(0, ids.length, ...picked.slice(-2));
    draw();
    changed();
  }

  /** @param {Row} row */
  function pickable(row) {
    starts.set(row.id, Date.parse(row.started ?? ""));
    const box = /** @type {HTMLInputElement} */ (set(h("input"), { type: "checkbox", value: row.id, title: "Pick to diff (x)", "aria-label": `Pick ${row.id} to diff` }));
    box.checked = ids.includes(row.id);
    box.addEventListener("change", () => pick(box.checked ? [...ids, row.id] : ids.filter((id) => id !== row.id)));
    return h(".pickable", listRow(row), row.can_diff && h("label", box));
  }
  return { node, draw, pickable };
}

/** @param {Source} source @param {URLSearchParams} query @returns {Promise<View>} */
export async function listView(source, query) {
  let search = query.get("search") ?? "";
  let page = Math.max(0, (Math.floor(Number(query.get("page"))) || 1) - 1);
  let conditions = query.getAll("where");
  const picked = query.getAll("pick").slice(-2);
  const picks = picker(picked, remember);
  const filters = filterBar(Boolean(source.watch), (chosen) => {
    conditions = chosen;
    turnTo(search, 0);
  });
  let request = new AbortController();
  let typing = 0;
  const [results, total] = [h(".results"), h("span.dim")];
  const box = searchBox("Search traces", search, (text) => {
    clearTimeout(typing);
    typing = setTimeout(() => turnTo(text, 0), TYPING_MS);
  });

  const address = () => JSON.stringify([search, conditions, page]);
  /** @param {string | null | undefined} id */
  const focusRow = (id) => /** @type {HTMLElement | null} */ (results.querySelector(`[data-id="${CSS.escape(id ?? "")}"]`))?.focus({ preventScroll: true });
  const focusedRow = () => results.querySelector("a:focus, .pickable:focus-within a")?.getAttribute("data-id");

  function remember() {
    rememberQuery("traces", { search, where: conditions, page: page > 0 ? String(page + 1) : "", pick: picked });
  }

  async function load() {
    request.abort();
    request = new AbortController();
    const { rows, more, total: all, left_out } = await source.list(search, conditions, page, request.signal);
    const focused = focusedRow();
    /** @param {string} label @param {number} by */
    const turner = (label, by) => button("", () => turnTo(search, page + by).then(() => scrollTo(0, 0)), label);
    const range = rows.length > 0 && `${count(page * PAGE_ROWS + 1)}–${count(page * PAGE_ROWS + rows.length)}`;
    const pager = (page > 0 || more) && h(".pager", page > 0 && turner("Previous", -1), h("span.dim", range), more && turner("Next", 1));
    const lines = rows.map(source.watch ? picks.pickable : listRow);
    const nothing = () => (all === 0 ? noTraces(source) : emptyState("No trace matches", "A trace must hold every word of the search, and meet every filter."));
    fill(total, all > 0 && plural(all, "trace"));
    const unread = noticeList(left_out.map((heading) => ({ label: "NOT READ", tone: "warn", heading, lines: [] })));
    fill(results, unread, rows.length > 0 ? h(`.card.table${source.watch ? ".with-picks" : ""}`, listHeader(), lines) : nothing(), pager);
    box.hidden = all === 0;
    results.removeAttribute("aria-busy");
    filters.show(conditions, rows);
    picks.draw();
    focusRow(focused);
  }

  /** @param {Error} error */
  function showFailure(error) {
    if (error.name === "AbortError") return;
    filters.show(conditions, []);
    results.removeAttribute("aria-busy");
    fill(results, emptyState("The traces cannot be listed", error.message));
  }

  /** @param {string} text @param {number} number */
  async function turnTo(text, number) {
    if (!results.isConnected) return;
    [search, page] = [text, number];
    remember();
    set(results, { "aria-busy": "true" });
    await load().catch(showFailure);
  }

  await load().catch(showFailure);
  const caveats = source.caveats.map((caveat) => h("p.caveat", caveat));
  return {
    title: "Traces",
    node: h("", h("header.toolbar", h("h1", "Traces"), total, box), caveats, filters.node, results, picks.node),
    shown() {
      if (leftAt.address !== address()) return;
      scrollTo(0, leftAt.top);
      focusRow(leftAt.row);
    },
    left() {
      leftAt = { address: address(), top: scrollY, row: focusedRow() ?? "" };
    },
    refresh: load,
    keys: {
      x: () => /** @type {HTMLElement | null} */ (results.querySelector(".pickable:focus-within input"))?.click(),
      d: () => picks.node.querySelector("a")?.click(),
    },
  };
}
