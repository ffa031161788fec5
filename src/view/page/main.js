// Shows the view that the address names, and handles the keys that every view shares.

import { compareView } from "./compare.js";
import { diffView } from "./diff.js";
import { button, emptyState, fill, h, set } from "./dom.js";
import { parseRoute } from "./links.js";
import { listView } from "./list.js";
import { runView } from "./run.js";
import { scoreView } from "./score.js";
import { openSource } from "./source.js";
import { traceView } from "./trace.js";
/** @import { Source, Status, View } from "./shapes.js" */

const PATIENCE_MS = 200;
const THEME_KEY = "evalharness-theme";

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {View | null} */
let view = null;
let navigations = 0;

/** @param {unknown} error @returns {View} */
function failureView(error) {
  return { title: "Error", node: emptyState("This cannot be shown", error instanceof Error ? error.message : String(error)) };
}

/** @param {Source} source */
async function routedView(source) {
  const { path: [name, first, second, third], query } = parseRoute(location.hash.length > 2 ? location.hash : source.home);
  const tab = ["run", "compare", "score"].includes(name) ? name : "traces";
  for (const each of document.querySelectorAll(".top nav a")) {
    set(each, { "aria-current": each.getAttribute("href") === `#/${tab}` ? "page" : "false" });
  }
  if (source.score && tab !== "traces") return scoreView(source.score, source);
  switch (name) {
    case "run": return runView(source);
    case "compare": return compareView(source);
    case "trace": return traceView(source, first ?? "last", Number(third) || 0, query.get("search") ?? "");
    case "diff": return diffView(source, first, second, query);
    default: return listView(source, query);
  }
}

/** @param {Source} source */
async function navigate(source) {
  const navigation = ++navigations;
  const isWanted = () => navigation === navigations;
  view?.left?.();
  view = null;
  const waiting = setTimeout(() => isWanted() && fill(part("main"), h("p.empty.dim", "Loading…")), PATIENCE_MS);
  const next = await routedView(source).catch(failureView);
  clearTimeout(waiting);
  if (!isWanted()) return;
  view = next;
  document.title = `${next.title} · evalharness`;
  fill(part("main"), next.node);
  scrollTo(0, 0);
  next.shown?.();
}

/** @param {number} by */
function moveFocus(by) {
  const stops = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main .stop")]);
  const here = document.activeElement?.closest(".case")?.firstElementChild ?? document.activeElement;
  stops[Math.max(0, stops.findIndex((stop) => stop === here) + by)]?.focus();
}

/** Sets the theme and keeps it, or with none restores the one that was kept. @param {string} [theme] */
function useTheme(theme) {
  const { dataset } = document.documentElement;
  if (theme) dataset.theme = theme;
  try {
    if (theme) localStorage.setItem(THEME_KEY, theme);
    else dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
  } catch {
    // A report in a sandboxed frame has no storage.
  }
}

function switchTheme() {
  const { theme } = document.documentElement.dataset;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useTheme(isDark ? "light" : "dark");
}

/** @type {Record<string, () => void>} */
const SHARED_KEYS = {
  1: () => location.assign("#/run"),
  2: () => location.assign("#/compare"),
  3: () => location.assign("#/traces"),
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  t: switchTheme,
  "/": () => part("main").querySelector("input")?.select(),
  "?": () => part("#keys").togglePopover(),
};

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const leavesSearch = event.key === "Enter" || event.key === "ArrowDown";
  const box = event.target instanceof HTMLInputElement && event.target.type !== "checkbox" ? event.target : null;
  if (event.key === "Escape" && box) {
    event.preventDefault();
    return box.blur();
  }
  const act = box ? leavesSearch && box.type === "search" && SHARED_KEYS.j : (view?.keys?.[event.key] ?? SHARED_KEYS[event.key]);
  if (!act) return;
  event.preventDefault();
  act();
}

let shownStatus = "";

/** @param {Status | null} status Null if the viewer does not answer. @param {Source} source */
function showStatus(status, source) {
  const text = JSON.stringify([status?.place, status?.doubts]);
  if (text === shownStatus) return;
  shownStatus = text;
  fill(part("#status"), status ? h("span.live", `Watching ${status.place}`) : h("span.lost", "Disconnected"));
  const doubts = status?.doubts.map((doubt) => [doubt, " ", button(".small", () => source.replayAgain?.(), "Replay again")]);
  fill(part("#doubts"), (doubts ?? ["The viewer does not answer, so this may be out of date."]).map((doubt) => h("p.caveat", doubt)));
}

/** @param {Source} source */
async function start(source) {
  addEventListener("hashchange", () => navigate(source));
  addEventListener("keydown", handleKey);
  for (const tab of document.querySelectorAll('.top nav a:not([href="#/traces"])')) {
    tab.toggleAttribute("hidden", (tab.getAttribute("href") === "#/score") !== Boolean(source.score));
  }
  navigate(source);
  let isBehind = false;
  source.watch?.(async (status, changed) => {
    showStatus(status, source);
    // A change may come while a view loads, or a file that is being replaced may fail to read.
    isBehind ||= changed;
    if (!isBehind || !status || !view) return;
    part("main").classList.add("behind");
    isBehind = (await view.refresh?.().then(() => false, () => true)) ?? false;
    part("main").classList.remove("behind");
  });
}

history.scrollRestoration = "manual";
useTheme();
part("#theme").addEventListener("click", switchTheme);
openSource().then(start, (error) => fill(part("main"), failureView(error).node));
