// Who spent what, and what the models just did.

import { get, list, may } from "./api.js";
import { dailyChart, measure, shareBar, tokenTile } from "./charts.js";
import { h } from "./dom.js";
import { day, plural, sum } from "./format.js";
import { newKeyButton } from "./keys.js";
import { live } from "./live.js";
import { address } from "./place.js";
import { priceWarning } from "./prices.js";
import { refusals } from "./refusals.js";
import { sessionTable } from "./sessions.js";
import { card, cost, heading, spendTile, tile } from "./widgets.js";

const LEADERS = 5;

/** The API's address, with the host by which the console was reached if it listens on all. */
function baseURL({ api_url }) {
  const url = new URL(api_url);
  if (url.hostname === "0.0.0.0" || url.hostname === "[::]") url.hostname = location.hostname;
  return url.href.replace(/\/$/, "") + "/v1";
}

function firstSteps(status) {
  const curl = [
    `curl ${baseURL(status)}/chat/completions -H 'Content-Type: application/json'`,
    !status.open && `-H "Authorization: Bearer $KEY"`,
    `-d '{"model": "MODEL", "messages": [{"role": "user", "content": "Compute the 1000th prime."}]}'`,
  ];
  return card("Make your first call", null, h("ol.body.steps",
    h("li", "Point any OpenAI client at the base URL ", h("code", baseURL(status)), "."),
    h("li", status.open ? "This proxy is open to this machine. To give an app a budget, make it a key. " : "Give it a key as its API key. ", newKeyButton(".small")),
    h("li", "Or paste this, with one of your upstream's models:", h("pre.secret", curl.filter(Boolean).join(" \\\n  "))),
    h("li", "Its cost appears here", may("look") && ", and each command that the model ran under Sessions", ".")));
}

/** The leaders, and then all the others as one, so that it adds up to the total. */
function ranking(by, { items }) {
  const { name, of, show } = measure(items);
  const ranked = items.toSorted((a, b) => of(b) - of(a));
  const entry = (label, href, rows) => {
    const [amount, unpriced] = [rows.reduce((total, row) => total + of(row), 0), sum(rows, "unpriced_calls")];
    return h("div.rank",
      h("a.clip", { href }, label),
      h("span.number", name === "Spend" ? cost(amount, unpriced) : [unpriced > 0 && cost(0, unpriced), show(amount)]),
      rows.length === 1 && shareBar(amount, of(ranked[0])));
  };
  const others = ranked.slice(LEADERS);
  return card(`${name} by ${by}`, h("a", { href: address("spend", { by }) }, `All ${by}s`), h("div.body.stack",
    ranked.slice(0, LEADERS).map((row) => entry(row[by], address("spend", { [by]: row[by], by: by === "key" ? "user" : "key" }), [row])),
    others.length > 0 && entry(plural(others.length, `other ${by}`), address("spend", { by }), others)));
}

function draw([status, prices, { items: days }, keys, models, pool]) {
  const spent = (label, rows) => spendTile(label, rows, plural(sum(rows, "calls"), "model call"));
  return [
    priceWarning(prices.table),
    !days.length && firstSteps(status),
    h("div.tiles",
      spent("Today (UTC)", days.filter((row) => row.day === day())),
      spent("Last 30 days", days),
      tokenTile("Tokens, 30 days", days),
      pool && tile("Sandboxes in use", `${pool.busy + pool.idle} of ${pool.max}`, `${pool.backend}, ${pool.warm} warm, on this replica`)),
    days.length > 0 && [
      dailyChart(days, day(29), day(), h("a", { href: "#/spend" }, "Any period")),
      h("div.pair", ranking("key", keys), ranking("model", models)),
    ],
  ];
}

const load = () => Promise.all([
  get("status"), get("models"), list("usage?by=day"), list("usage?by=key"), list("usage?by=model"), may("look") && get("sandboxes"),
]);

const drawRecent = ({ items }) => card("Latest sessions", h("a", { href: "#/sessions" }, "All sessions"), sessionTable(items.slice(0, LEADERS)));

export const overviewPage = () => [
  heading("Overview", "Who spent what, and what the models just did."),
  refusals(),
  live(load, draw, 15000),
  may("look") && live(() => list("sessions", LEADERS), drawRecent, 3000),
];
