// Charts of what was spent.

import { get, list, path } from "./api.js";
import { h, icon } from "./dom.js";
import { count, day, plural, shortDay, sum, usd } from "./format.js";
import { button, card, empty } from "./widgets.js";

const DAYS = 30;

/** The last 30 days, summed by day, key or model. */
export const usage = async (by) => (await list(path`usage?by=${by}&from=${day(DAYS - 1)}`)).items;

export const tokens = (row) => row.input_tokens + row.output_tokens;

/** Money, unless nothing cost any, as with local models: then tokens. */
function measure(rows) {
  return sum(rows, "cost_usd") > 0 || !rows.length
    ? { name: "Spend", of: (row) => row.cost_usd, show: usd }
    : { name: "Tokens", of: tokens, show: count };
}

/** The least of 1, 2, 4, 6, 8 or 10 times a power of ten that is at least n. */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= n) ?? 10);
}

async function downloadCSV() {
  const href = URL.createObjectURL(new Blob([await get("usage?format=csv")], { type: "text/csv" }));
  h("a", { href, download: `toolgate-usage-${day()}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function dailyChart(rows) {
  const { name, of, show } = measure(rows);
  const top = roundUp(Math.max(0, ...rows.map(of)) || 1);
  const days = Array.from({ length: DAYS }, (_, i) => day(DAYS - 1 - i));
  const column = (date) => {
    const row = rows.find((candidate) => candidate.day === date);
    const label = `${shortDay(date)}: ${row ? `${show(of(row))}, ${plural(row.calls, "call")}` : "nothing"}`;
    return h("div.column", { "data-label": label, role: "img", "aria-label": label },
      h("div.bar", { style: { height: `${row ? Math.max(1, (100 * of(row)) / top) : 0}%` } }));
  };
  return card(`${name}, last ${DAYS} days`, button(".quiet.small", [icon("download"), "CSV"], downloadCSV),
    h("div.chart",
      h("div.axis-y", [top, top / 2, 0].map((value) => h("span", show(value)))),
      h("div.plot", days.map(column)),
      h("div.axis-x", h("span", shortDay(days[0])), h("span", shortDay(days[DAYS / 2])), h("span", "Today (UTC)"))));
}

export function ranking(field, rows) {
  const { name, of, show } = measure(rows);
  const leaders = rows.toSorted((a, b) => of(b) - of(a)).slice(0, 5);
  const entry = (row) => h("div.rank",
    h("span.clip", row[field]), h("span.number", show(of(row))),
    h("div.meter", h("div", { style: { width: `${(100 * of(row)) / (of(leaders[0]) || 1)}%` } })));
  return card(`${name} by ${field}`, null, leaders.length ? h("div.body.stack", leaders.map(entry)) : empty("Nothing yet", "Calls to a model are counted here."));
}
