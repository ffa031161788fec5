// Attributes, as links to the traces that share them and as the list's filters.

import { button, fill, fold, h, link, set } from "./dom.js";
import { count } from "./format.js";
import { whereLink } from "./links.js";
import { prose } from "./text.js";
/** @import { Filter, Row } from "./shapes.js" */

const SHOWN_ATTRIBUTES = 8;

/** @param {Filter[]} filters */
export function attributeLinks(filters) {
  /** @param {Filter} filter */
  const label = ({ name, value, condition }) => condition
    ? set(link(".attribute", whereLink(condition), h("span.dim", name), " ", value), { title: `List the traces with ${condition}` })
    : h(".long-attribute", h("span.dim", name), prose(value, ".code", 300));
  const first = filters.filter(({ condition }) => condition).slice(0, SHOWN_ATTRIBUTES);
  const rest = filters.filter((filter) => !first.includes(filter));
  const more = rest.length > 0 && fold(".more-attributes", `${count(rest.length)} more`, () => h(".attributes", rest.map(label)));
  return filters.length > 0 && h(".attributes", first.map(label), more);
}

/** The conditions that set some of the rows apart, the commonest first. @param {Row[]} rows */
function telling(rows) {
  const sizes = new Map();
  for (const condition of rows.flatMap((row) => [...new Set(row.conditions)])) sizes.set(condition, (sizes.get(condition) ?? 0) + 1);
  const parts = [...sizes].filter(([, size]) => size < rows.length).sort(([, one], [, other]) => other - one);
  return { all: /** @type {string[]} */ ([...sizes.keys()]), shared: parts.filter(([, size]) => size > 1).map(([condition]) => String(condition)) };
}

/** @param {boolean} takesAny Whether a condition may be typed. @param {(conditions: string[]) => void} choose */
export function filterBar(takesAny, choose) {
  /** @type {string[]} */
  let chosen = [];
  const [chips, offers] = [h("span.conditions"), set(h("datalist"), { id: "conditions" })];
  const input = /** @type {HTMLInputElement} */ (h("input.where"));
  set(input, { list: "conditions", placeholder: "Filter, as in reward=0", "aria-label": "Filter by attribute", spellcheck: "false" });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !input.value.trim()) return;
    event.stopPropagation();
    choose([...new Set([...chosen, input.value.trim()])]);
    input.value = "";
  });
  const node = h(".attributes", takesAny && [input, offers], chips);

  /** @param {string[]} conditions @param {Row[]} rows */
  function show(conditions, rows) {
    chosen = conditions;
    const { all, shared } = telling(rows);
    /** @param {string} condition */
    const toggle = (condition) => {
      const isOn = chosen.includes(condition);
      const next = isOn ? chosen.filter((other) => other !== condition) : [...chosen, condition];
      return set(button(".attribute", () => choose(next), condition, isOn && " ×"), { "aria-pressed": String(isOn) });
    };
    fill(chips, [...new Set([...chosen, ...shared.slice(0, SHOWN_ATTRIBUTES)])].map(toggle));
    fill(offers, all.sort().map((value) => set(h("option"), { value })));
    node.hidden = all.length + chosen.length === 0;
  }
  return { node, show };
}
