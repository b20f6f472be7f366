// What models cost, by which source and of what date.

import { call, get, list, may, path } from "./api.js";
import { dialog } from "./dialog.js";
import { h, icon } from "./dom.js";
import { ago, count, usd } from "./format.js";
import { live } from "./live.js";
import { place } from "./place.js";
import { badge, button, empty, field, heading, search, table, toast } from "./widgets.js";

const RATES = { input_usd_per_mtok: "Input", cached_input_usd_per_mtok: "Cache reads", cache_write_usd_per_mtok: "Cache writes", output_usd_per_mtok: "Output" };

const MOST_USED = 40;

/** Warns of a table that is old, or of a feed that fails. */
export const priceWarning = ({ date, old, error }) => (old || error) && h("p.notice.warn",
  old && `The prices are from ${date}, ${ago(date)}, and vendors may have changed theirs. Upgrade Toolgate, or set prices.url to follow a feed. `,
  error && `The price feed could not be read: ${error}`);

async function setPrice(quote = {}) {
  const own = quote.set ?? {};
  const rate = ([name, label]) => field(label, h("input", { name, type: "number", min: 0, step: "any", value: own[name], placeholder: quote[name] }));
  const saved = await dialog({
    title: quote.name ? `Price of ${quote.name}` : "Set a price",
    body: [
      h("p", "In dollars per million tokens, on every replica, for calls from now on. What you leave empty follows the table."),
      !quote.name && field("Model", h("input", { name: "name", required: true, maxlength: 256, autocomplete: "off" }), "A name, or a pattern such as llama*."),
      h("div.pair", Object.entries(RATES).map(rate)),
    ],
    confirm: "Save",
    submit(values) {
      const rates = Object.keys(RATES).map((name) => [name, values[name] === "" ? undefined : Number(values[name])]);
      return call("PUT", path`models/${own.name ?? quote.name ?? values.name.trim()}`, { ...own, ...Object.fromEntries(rates) });
    },
  });
  if (saved) toast(saved.priced ? `${saved.name} now costs ${usd(saved.input_usd_per_mtok)} in and ${usd(saved.output_usd_per_mtok)} out.` : `${saved.name} still has no whole price.`, saved.priced ? "good" : "warn");
}

const unsetPrice = ({ name, upstream }) => dialog({
  title: `Remove the price of ${name}?`,
  body: h("p", "The config file's price or the table's then holds. With neither, keys with a budget in dollars cannot use it."),
  confirm: "Remove",
  tone: "danger",
  submit: () => call("DELETE", path`models/${name}?upstream=${upstream}`),
});

const tierName = ({ above_tokens, service_tier }) => [service_tier, above_tokens && `above ${count(above_tokens)} tokens`].filter(Boolean).join(" ");

const COLUMNS = [
  ["Model", ".wide", (quote) => [
    h("div.row.wrap", h("strong", quote.name), !quote.priced && badge("unpriced", "warn"), quote.fallback && badge("fallback")),
    h("small.muted", [quote.upstream && `on ${quote.upstream}`, quote.source, quote.date, quote.tiers && `other rates: ${quote.tiers.map(tierName).join(", ")}`].filter(Boolean).join(" · ")),
  ]],
  ...Object.entries(RATES).map(([name, label]) => [label, ".number", (quote) => (quote.priced && name in quote ? usd(quote[name]) : "–")]),
  ["", "", (quote) => may("pay") && h("div.row.actions",
    button(".quiet.small", "Set price", () => setPrice(quote)), quote.set && button(".quiet.small", "Remove", () => unsetPrice(quote.set)))],
];

/** The model that was looked up, or else those that the settings name and those in use. */
async function load() {
  const wanted = place().query.get("search");
  if (wanted) return get(path`models/${wanted}`);
  const [named, used] = await Promise.all([get("models"), list("usage?by=model&sort=cost")]);
  const others = used.items.filter(({ model }) => model && !named.data.some(({ name }) => name === model));
  const asked = others.toSorted((a, b) => Boolean(b.unpriced_calls) - Boolean(a.unpriced_calls)).slice(0, MOST_USED);
  const quotes = await Promise.all(asked.map(({ model }) => get(path`models/${model}`).then(({ data }) => data, () => [])));
  return { table: named.table, data: [...named.data, ...quotes.flat()] };
}

const draw = ({ table: source, data }) => [
  priceWarning(source) || h("p.muted", `The ${source.source === "feed" ? "feed's" : "built-in"} table is from ${source.date}.`),
  h("section.card", data.length
    ? table(COLUMNS, data, ({ name, upstream }) => `${name} ${upstream}`)
    : empty("No model has been used or priced by hand", "Look one up by its name.")),
];

export const pricesPage = () => [
  heading("Prices", "Dollars per million tokens, for the models that are in use or priced by hand.", may("pay") && button(".primary", [icon("plus"), "Set a price"], () => setPrice())),
  search("Look up a model by its whole name"),
  live(load, draw, 30000),
];
