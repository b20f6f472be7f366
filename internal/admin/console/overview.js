// Who spent what, and what the models just did.

import { get, list } from "./api.js";
import { h } from "./dom.js";
import { count, day, plural, sum, usd } from "./format.js";
import { sessionTable } from "./sessions.js";
import { dailyChart, ranking, tokens, usage } from "./spend.js";
import { card, heading, live } from "./widgets.js";

const tile = (label, value, detail) => h("div.card.tile", h("span.muted", label), h("strong", value), h("small.muted", detail));

function drawSpend([days, keys, models, pool]) {
  const today = days.filter((row) => row.day === day());
  return [
    h("div.tiles",
      tile("Today", usd(sum(today, "cost_usd")), plural(sum(today, "calls"), "model call")),
      tile("Last 30 days", usd(sum(days, "cost_usd")), plural(sum(days, "calls"), "model call")),
      tile("Tokens, 30 days", count(days.reduce((total, row) => total + tokens(row), 0)), `${count(sum(days, "cached_input_tokens"))} from the cache`),
      tile("Sandboxes in use", `${pool.busy + pool.idle} of ${pool.max}`, `${pool.backend}, ${pool.warm} warm, on this replica`)),
    dailyChart(days),
    h("div.pair", ranking("key", keys), ranking("model", models)),
  ];
}

function drawRecent({ items }) {
  return card("Latest sessions", h("a", { href: "#/sessions" }, "All sessions"), sessionTable(items.slice(0, 5)));
}

export const overviewPage = () => [
  heading("Overview", "Who spent what, and what the models just did."),
  live(() => Promise.all([usage("day"), usage("key"), usage("model"), get("sandboxes")]), drawSpend, 15000),
  live(() => list("sessions", 5), drawRecent, 3000),
];
