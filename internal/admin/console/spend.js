// Spend for any period, summed by anything, down to single calls.

import { download, get, list, path } from "./api.js";
import { dailyChart, shareBar, tokenTile } from "./charts.js";
import { h, icon } from "./dom.js";
import { count, day, plural, sum, usd } from "./format.js";
import { live } from "./live.js";
import { address } from "./place.js";
import { badge, button, cost, empty, field, heading, liveList, spendTile, table, tile } from "./widgets.js";

/** In the order in which a reader goes down to the calls. */
const FIELDS = ["team", "key", "user", "model", "upstream", "day"];

const DAYS_KEPT = 400;

/** Whether any call on record was charged to the key or team of that name. */
export const hasSpent = async (field, name) => (await get(path`usage?by=${field}&${field}=${name}&from=${day(DAYS_KEPT)}&limit=1`)).data.length > 0;

const titleOf = (by) => by.replace(/^label\./, "label ").replace(/^./, (first) => first.toUpperCase());

function periods() {
  const monthStart = (date) => date.slice(0, 8) + "01";
  const lastMonthEnd = new Date(new Date(monthStart(day())) - 1).toISOString().slice(0, 10);
  return {
    Today: [day(), day()], "7 days": [day(6), day()], "30 days": [day(29), day()],
    "This month": [monthStart(day()), day()], "Last month": [monthStart(lastMonthEnd), lastMonthEnd],
  };
}

const totalTiles = (days) => [
  spendTile("Spent", days, sum(days, "estimated_usd") > 0 ? `${usd(sum(days, "estimated_usd"))} of it estimated` : "Nothing estimated"),
  tile("Model calls", count(sum(days, "calls")), days.length > 0 && `On ${plural(days.length, "day")}`),
  tokenTile("Tokens", days),
];

const CALL_COLUMNS = [
  ["Call", ".wide", (call) => [
    h("div.row.wrap", h("strong", call.model), call.lapsed ? badge("replica died", "bad", "It was charged all that it held") : call.estimated && badge("estimated", "warn")),
    h("small.muted", [call.time.slice(0, 19).replace("T", " ") + " UTC", call.upstream, call.request].filter(Boolean).join(" · ")),
  ]],
  ["Key", ".name", (call) => [h("a", { href: path`#/keys/${call.key}` }, call.key), h("small.muted", [call.team, call.user_name || call.user].filter(Boolean).join(" · "))]],
  ["In", ".number", (call) => [count(call.input_tokens), call.cached_input_tokens > 0 && h("small.muted", `${count(call.cached_input_tokens)} cached`)]],
  ["Out", ".number", (call) => count(call.output_tokens)],
  ["Cost", ".number", (call) => cost(call.cost_usd, call.unpriced)],
];

export function spendPage(query) {
  const { from = day(29), to = day(), by = "key", estimated, ...filters } = Object.fromEntries(query);
  const view = { ...filters, from, to };
  const link = (changes) => address("spend", { ...view, by, estimated: changes.by ? null : estimated, ...changes });
  const selection = new URLSearchParams(view);
  const route = by === "calls" ? `calls?${selection}` + path`&estimated=${estimated}` : `usage?${selection}` + path`&by=${by}`;

  const date = (name, label, value) => field(label, h("input", { id: name, name, type: "date", required: true, value, min: day(DAYS_KEPT), max: day() }));
  function onsubmit(event) {
    event.preventDefault();
    const [first, last] = [...new FormData(event.target).values()].sort();
    location.hash = link({ from: first, to: last });
  }
  const choice = (label, changes, chosen) => h("a.chip", { id: "choose " + label, href: link(changes), "aria-current": chosen && "true" }, label);
  const filter = ([name, value]) => h("a.chip.filter", { href: link({ [name]: null }), title: "Remove this filter" },
    `${titleOf(name)}: ${value || "none"}${name === "team" && value ? " and below" : ""} ✕`);

  const labels = h("span.contents");
  list("keys").then(({ items }) => labels.append(...[...new Set(items.flatMap((key) => Object.keys(key.labels ?? {})))].sort()
    .map((name) => choice(titleOf("label." + name), { by: "label." + name }, by === "label." + name))), () => {});

  function sumTable(rows) {
    const next = FIELDS.slice(FIELDS.indexOf(by) + 1, 4).find((name) => !(name in filters)) ?? "calls";
    const down = (row) => link(by === "day" ? { from: row.day, to: row.day, by: "calls" } : { [by]: row[by] ?? "", by: next });
    const most = Math.max(...rows.map((row) => row.cost_usd));
    return table([
      [titleOf(by), ".wide", (row) => h("div.rank", h("a.clip", { href: down(row) }, row.user_name || (row[by] ?? `No ${titleOf(by).toLowerCase()}`)), shareBar(row.cost_usd, most))],
      ["Calls", ".number", (row) => count(row.calls)],
      ["In", ".number", (row) => count(row.input_tokens)],
      ["Out", ".number", (row) => count(row.output_tokens)],
      ["Cost", ".number", (row) => cost(row.cost_usd, row.unpriced_calls)],
    ], rows, (row) => row[by] ?? "", ".linked");
  }
  const draw = (rows) => h("section.card", !rows.length ? empty("No calls", "None in this period that fit the filters.")
    : by === "calls" ? table(CALL_COLUMNS, rows, ({ id }) => id) : sumTable(rows));

  return [
    heading("Spend", "Choose a row to see what it is made of.", button(".export", [icon("download"), "Export CSV"], () => download(route + "&format=csv", `toolgate-${by}-${from}-${to}.csv`))),
    h("form.row.wrap.picker", { onsubmit }, date("from", "From", from), date("to", "To", to), h("button", { id: "show", type: "submit" }, "Show"),
      h("div.row.wrap", Object.entries(periods()).map(([label, [first, last]]) => choice(label, { from: first, to: last }, first === from && last === to)))),
    h("div.row.wrap", Object.entries(filters).map(filter)),
    live(() => list(`usage?${selection}&by=day`), ({ items }) => [h("div.tiles", totalTiles(items)), from !== to && items.length > 0 && dailyChart(items, from, to)], 15000),
    h("div.row.wrap", h("span.muted", "By"), FIELDS.map((name) => choice(titleOf(name), { by: name }, by === name)), labels,
      choice("Single calls", { by: "calls" }, by === "calls" && !estimated), choice("Estimated calls", { by: "calls", estimated: true }, by === "calls" && Boolean(estimated))),
    liveList(() => (by === "calls" || by === "day" ? route : route + "&sort=cost"), draw, by === "calls" ? 60000 : 15000),
  ];
}
