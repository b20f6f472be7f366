// Charts of what was spent.

import { h } from "./dom.js";
import { count, plural, roughly, shortDay, sum, usd } from "./format.js";
import { card, tile } from "./widgets.js";

const DAY = 86400e3;

const tokens = (row) => row.input_tokens + row.output_tokens;

export const tokenTile = (label, rows) =>
  tile(label, roughly(sum(rows, "input_tokens") + sum(rows, "output_tokens")), `${count(sum(rows, "cached_input_tokens"))} from the cache`);

/** Money, unless nothing cost any, as with local models: then tokens. */
export function measure(rows) {
  return sum(rows, "cost_usd") > 0 || !rows.length
    ? { name: "Spend", of: (row) => row.cost_usd, show: usd }
    : { name: "Tokens", of: tokens, show: roughly };
}

/** The least of 1, 2, 4, 6, 8 or 10 times a power of ten that is at least n. */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= n) ?? 10);
}

/** Rows that are summed by day, from one UTC day to another. */
export function dailyChart(rows, from, to, action) {
  const { name, of, show } = measure(rows);
  const top = roundUp(Math.max(0, ...rows.map(of)) || 1);
  const length = Math.min((new Date(to) - new Date(from)) / DAY + 1, 401);
  const days = Array.from({ length }, (_, i) => new Date(new Date(to) - (length - 1 - i) * DAY).toISOString().slice(0, 10));
  const column = (date, i) => {
    const row = rows.find((candidate) => candidate.day === date);
    const label = `${shortDay(date)}: ${row ? `${show(of(row))}, ${plural(row.calls, "call")}` : "nothing"}`;
    return h(i < length / 2 ? "div.column" : "div.column.late", { "data-label": label, role: "img", "aria-label": label },
      h("div.bar", { style: { height: `${row ? Math.max(1, (100 * of(row)) / top) : 0}%` } }));
  };
  return card(`${name} by day (UTC)`, action,
    h("div.chart",
      h("div.axis-y", [top, top / 2, 0].map((value) => h("span", show(value)))),
      h("div.plot", days.map(column)),
      h("div.axis-x", [...new Set([days[0], days[length >> 1], to])].map((date) => h("span", shortDay(date))))));
}

export const shareBar = (part, whole) => h("div.meter", h("div", { style: { width: `${(100 * part) / (whole || 1)}%` } }));
