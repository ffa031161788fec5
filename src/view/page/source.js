// Gets the page's data from the server, or from the report file that the page is part of.

import { rowsHolding } from "./embedded.js";
import { plural } from "./format.js";
/** @import { Content, Index, Prompts, Replayed, Scope, Source, Status, Step, Trace } from "./shapes.js" */

export const PAGE_ROWS = 50;
const POLL_MS = 1000;
const SILENCE_MS = 4000;

export function openSource() {
  return document.getElementById("index") ? fileSource() : serverSource();
}

/** Follows a trace's references to messages, settings and earlier requests.
 * @param {Content} content @param {Prompts} prompts @returns {Trace} */
function linked(content, prompts) {
  const messages = content.messages.map((sent) => (typeof sent === "number" ? prompts.systems[sent] : sent));
  const [rounds, others] = [content.rounds.values(), content.other_calls.values()];
  /** @type {Step[]} */
  const steps = [];
  for (const [index, exchange] of content.exchanges.entries()) {
    const reply = (exchange.is_round ? rounds : others).next().value;
    if (!reply) break;
    const [base, follows] = [exchange.base, exchange.follows].map((at) => (at === null ? null : steps[at]));
    const added = exchange.added.map((at) => messages[at]);
    steps.push({ index, reply, exchange, setup: prompts.setups[exchange.setup], base, added, follows });
  }
  return { ...content, steps };
}

/** @param {string} path @param {Record<string, string>} [query] @param {AbortSignal} [signal] */
async function fetchJson(path, query, signal) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @returns {Promise<Source>} */
async function serverSource() {
  /** @type {Status} */
  let latest = await fetchJson("status");
  /** @type {Record<string, Promise<Replayed>>} */
  let replays = {};
  /** The traces that each replay, or the latest trace, named and did not find. @type {Record<string, Set<string>>} */
  const absent = {};
  const holds = (/** @type {string} */ id) => !Object.values(absent).some((ids) => ids.has(id));
  let endWait = () => {};

  /** Null if the viewer does not answer. @param {Record<string, string>} [query] */
  async function poll(query) {
    /** @type {Status | null} */
    const status = await fetchJson("status", query).catch(() => null);
    if (status && status.revision !== latest.revision) replays = {};
    // After a break, a replay that it cut short is made again.
    latest = status ?? { ...latest, revision: "" };
    return status;
  }

  /** @param {Scope} scope */
  async function replay(scope) {
    const replayed = await fetchJson(scope);
    // What an outdated replay lacked may be back.
    for (const other of ["run", "comparison"]) if (!(other in replays)) absent[other] = new Set();
    absent[scope] = new Set(replayed.absent);
    // A file may have changed meanwhile.
    await poll();
    return replayed;
  }

  return {
    home: "traces",
    dbOf: () => (latest.is_file ? latest.place : null),
    caveats: [],
    async watch(listener) {
      let told = latest.revision;
      await listener(latest, false);
      document.addEventListener("visibilitychange", () => endWait());
      for (;;) {
        await new Promise((resolve) => setTimeout((endWait = () => resolve(null)), POLL_MS));
        if (document.hidden) continue;
        // A suspended viewer or a dead tunnel refuses nothing: it only keeps silent.
        const silence = setTimeout(() => listener(null, false), SILENCE_MS);
        const status = await poll();
        clearTimeout(silence);
        const changed = latest.revision !== told;
        told = latest.revision;
        await listener(status, changed);
      }
    },
    holds,
    aligns: (a, b) => holds(a) && holds(b),
    list: (search, conditions, page, signal) => fetchJson("traces", { search, conditions: conditions.join("\n"), page: String(page) }, signal),
    async trace(name) {
      const [content, prompts, lacking] = await fetchJson("trace", { name });
      absent.trace = new Set(lacking);
      return linked(content, prompts);
    },
    alignment: (a, b) => fetchJson("diff", { a, b }),
    replayed: (scope) => (replays[scope] ??= replay(scope)),
    replayAgain: () => poll({ again: "" }).then(() => endWait()),
  };
}

/** @param {string} id */
function unpack(id) {
  const packed = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** The filter that a report of `score` has for the traces on which a check fails, or cannot tell.
 * @param {string} check @param {boolean} isError */
export const faultCondition = (check, isError) => `${isError ? "no verdict" : "fails"}: ${check}`;

/** @returns {Promise<Source>} */
async function fileSource() {
  /** @type {Index} */
  const index = await unpack("index");
  const chunkOf = new Map(index.chunks.flatMap((keys, at) => keys.map((key) => [key, at])));
  /** The chunk that was unpacked last, which a search reads trace by trace. @type {{id: string, entries: Promise<any>} | undefined} */
  let chunk;
  /** @param {string} key */
  const entry = async (key) => {
    if (!chunkOf.has(key)) throw new Error(`This report does not hold ${key}.`);
    const id = `chunk-${chunkOf.get(key)}`;
    if (chunk?.id !== id) chunk = { id, entries: unpack(id) };
    return (await chunk.entries)[key];
  };
  const { run = null, score, faulty } = index;
  const lone = run?.suites.filter(({ variants }) => variants.length < 2).map(({ name }) => name) ?? [];
  const replayed = Promise.resolve({ run, comparisons: run ? [run] : [], left_out: [], lone, notes: [] });
  for (const { id, conditions } of index.rows) {
    conditions.unshift(...(faulty?.traces[id]?.findings ?? []).map(({ check, is_error }) => faultCondition(check, is_error)));
  }
  const caveats = [
    run?.caveat ?? false,
    index.left_out > 0 &&
      `This file has room for ${index.room_bytes / 1e6} MB of traces. It holds regressions and failures first, and leaves out ${plural(index.left_out, "trace")}; “evalharness view” shows them all.`,
    index.not_found > 0 && `The trace files lacked ${plural(index.not_found, "trace")} when this report was written.`,
    faulty !== undefined && faulty.left_out > 0 && `This file leaves out ${plural(faulty.left_out, "more trace")} that did not pass; “score --json” lists them all.`,
  ];
  return {
    home: !run ? "score" : !run.gate && run.suites.some((suite) => suite.variants.length > 1) ? "compare" : "run",
    dbOf: (trace) => index.db ?? run?.suites.find(({ name }) => name === trace.suite)?.db ?? null,
    score,
    faulty,
    caveats: caveats.filter((caveat) => typeof caveat === "string"),
    holds: (id) => chunkOf.has(id),
    aligns: (a, b) => [a, b, `${a} ${b}`].every((key) => chunkOf.has(key)),
    async list(search, conditions, page, signal) {
      const end = (page + 1) * PAGE_ROWS;
      const meeting = index.rows.filter((row) => conditions.every((condition) => row.conditions.includes(condition)));
      const rows = await rowsHolding(meeting, search, end + 1, entry, signal);
      return { rows: rows.slice(end - PAGE_ROWS, end), more: rows.length > end, total: index.rows.length, left_out: [] };
    },
    trace: async (id) => linked(await entry(id), index.prompts),
    alignment: (a, b) => entry(`${a} ${b}`),
    replayed: () => replayed,
  };
}
