// What models cost, by which source and of what date.

import { call, get, list, may, path } from "./api.js";
import { dialog, refuseConflicts } from "./dialog.js";
import { h, icon } from "./dom.js";
import { ago, count, plural, usd } from "./format.js";
import { live } from "./live.js";
import { place } from "./place.js";
import { badge, button, empty, field, heading, nameInput, search, table, toast } from "./widgets.js";

const RATES = { input_usd_per_mtok: "Input", cached_input_usd_per_mtok: "Cache reads", cache_write_usd_per_mtok: "Cache writes", output_usd_per_mtok: "Output" };

const MOST_USED = 40;

/** Warns of a table that is old, or of a feed that fails. */
export const priceWarning = ({ date, old, error }) => (old || error) && h("p.notice.warn",
  old && `The prices are from ${date}, ${ago(date)}, and vendors may have changed theirs. Upgrade Toolgate, or set prices.url to follow a feed. `,
  error && `The price feed could not be read: ${error}`);

const routeOf = ({ name, upstream }) => path`models/${name}?upstream=${upstream}`;

/** The entry for exactly this name and upstream. One for all upstreams has none. */
const entryOf = (named, { name, upstream }) => named.data.find((entry) => entry.name === name && entry.upstream === upstream);

/** Adds to a quote the `target` that a new price must have to replace it, and what has been `set` there. */
function withTarget(named, quote) {
  const target = { name: quote.name, upstream: quote.fallback || entryOf(named, quote) ? quote.upstream : undefined };
  return { ...quote, target, set: entryOf(named, target)?.set };
}

async function setPrice(quote = {}) {
  const own = quote.set ?? (quote.source === "config" ? quote : {}); // what is left empty would follow the table, not the file
  const rate = ([name, label]) => field(label, h("input", { name, type: "number", min: 0, max: 100000, step: "any", value: own[name], placeholder: quote[name] }));
  const targetOf = (values) => quote.target ?? { name: values.name.trim() };

  async function prepare({ values }) {
    if (!Object.keys(RATES).some((name) => values[name])) throw new Error("Fill in at least one of the prices.");
    const now = entryOf(await get("models"), targetOf(values))?.set;
    if (now && !quote.target) throw new Error(`A price is set for ${now.name} already. Change it in the list.`);
    refuseConflicts({ price: true }, { price: quote.set }, { price: now });
  }
  const saved = await dialog({
    title: quote.name ? `Price of ${quote.name}` : "Set a price",
    body: [
      h("p", `In dollars per million tokens, on ${quote.target?.upstream ?? "every upstream"}, for calls from now on. What you leave empty follows the table.`),
      !quote.name && field("Model", nameInput("name", 256), "A name, or a pattern such as llama*."),
      h("div.pair", Object.entries(RATES).map(rate)),
    ],
    confirm: "Save",
    prepare,
    submit(values) {
      const rates = Object.keys(RATES).map((name) => [name, values[name] === "" ? undefined : Number(values[name])]);
      return call("PUT", routeOf(targetOf(values)), { ...quote.set, ...Object.fromEntries(rates) });
    },
  });
  if (saved) toast(saved.priced ? `${saved.name} now costs ${usd(saved.input_usd_per_mtok)} in and ${usd(saved.output_usd_per_mtok)} out.` : `${saved.name} still has no whole price.`, saved.priced ? "good" : "warn");
}

const unsetPrice = ({ name, upstream }) => dialog({
  title: `Remove the price of ${name}?`,
  body: h("p", "The config file's price or the table's then holds. With neither, keys with a budget in dollars cannot use it."),
  confirm: "Remove",
  tone: "danger",
  submit: () => call("DELETE", routeOf({ name, upstream })),
  done: () => `Removed the price of ${name}.`,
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

/** A client may call a model anything, such as "..", which no address can hold. */
const unaddressable = (error) => (error.status === 404 ? [] : Promise.reject(error));

/** The model that was looked up, or else those that the settings name and those in use. */
async function load() {
  const wanted = place().query.get("search");
  const [named, used] = await Promise.all([get("models"), !wanted && list("usage?by=model&sort=cost")]);
  const others = wanted ? [{ model: wanted }] : used.items.filter(({ model }) => model && !named.data.some(({ name }) => name === model));
  const asked = others.toSorted((a, b) => Boolean(b.unpriced_calls) - Boolean(a.unpriced_calls)).slice(0, MOST_USED);
  const found = await Promise.all(asked.map(({ model }) => get(path`models/${model}`).then(({ data }) => data, unaddressable)));
  const quotes = [...(wanted ? [] : named.data), ...found.flat()];
  return { table: named.table, data: quotes.map((quote) => withTarget(named, quote)), omitted: others.length - asked.length };
}

const draw = ({ table: source, data, omitted }) => [
  priceWarning(source) || h("p.muted", `The ${source.source === "feed" ? "feed's" : "built-in"} table is from ${source.date}.`),
  h("section.card", data.length
    ? table(COLUMNS, data, ({ name, upstream }) => `${name} ${upstream}`)
    : empty("No model has been used or priced by hand", "Look one up by its name.")),
  omitted > 0 && h("p.muted", `Not listed: ${plural(omitted, "more model")} in use. Look one up by its name.`),
];

export const pricesPage = () => [
  heading("Prices", "Dollars per million tokens, for the models that are in use or priced by hand.", may("pay") && button(".primary", [icon("plus"), "Set a price"], () => setPrice())),
  search("Look up a model by its whole name"),
  live(load, draw, 30000),
];
