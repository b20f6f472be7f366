// The parts that several pages share.

import { list } from "./api.js";
import { h } from "./dom.js";
import { ago, count, sum, usd } from "./format.js";
import { live, refresh, sentence } from "./live.js";
import { bookmark, place, remember } from "./place.js";

const UNPRICED = "Calls to a model that has no price count as $0";

export const heading = (title, subtitle, ...actions) =>
  h("header.heading", h("div.grow", h("h1", { tabindex: -1 }, title), h("p.muted", subtitle)), h("div.row.wrap", actions));

export const card = (title, action, ...body) => h("section.card", { "data-key": title }, h("header", h("h2", title), action), body);

export const tile = (label, value, detail) => h("div.card.tile", h("span.muted", label), h("strong", value), h("small.muted", detail));

/** The tile for rows of usage. */
export function spendTile(label, rows, detail) {
  const unpriced = sum(rows, "unpriced_calls");
  return tile(label, cost(sum(rows, "cost_usd")), [detail, unpriced > 0 && [" ", badge(`${count(unpriced)} unpriced`, "warn", UNPRICED)]]);
}

export const badge = (text, tone = "plain", title) => h(`span.badge.${tone}`, { title }, text);

export const empty = (title, hint) => h("div.empty", h("strong", title), h("p.muted", hint));

/** What an empty list says: that the search found nothing, or else that there is nothing. */
export function nothing(title, hint) {
  const words = place().query.get("search");
  return words ? empty(`Nothing matches “${words}”`, "Try fewer words, or clear the search.") : empty(title, hint);
}

export const chip = (href, label) => h("a.chip", { href }, label);

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small.muted", hint));

/** The field for what a new thing is called. */
export const nameInput = (name, maxlength, placeholder) => h("input", { name, maxlength, placeholder, required: true, pattern: ".*\\S.*", autocomplete: "off" });

/** A choice is its value, or [value, label]. */
export const select = (attributes, choices, chosen) => h("select", attributes,
  choices.map((choice) => [choice].flat()).map(([value, label = value]) => h("option", { value, selected: value === chosen }, label)));

/** A column is [title, classes, function of an item]. On a narrow screen each row becomes a block. */
export function table(columns, items, keyOf, rowClass = "") {
  const row = (item) => h("tr" + rowClass, { "data-key": keyOf(item) }, columns.map(([title, style, cell]) => h("td" + style, { "data-label": title }, [cell(item)])));
  return h("div.scroll", h("table", h("thead", h("tr", columns.map(([title, style]) => h("th" + style, title)))), h("tbody", items.map(row))));
}

export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.firstChild.data = ago(time.dateTime);
}, 5000);

/** An amount, marked if it leaves out calls that have no price. */
export const cost = (amount = 0, unpriced = 0) => [
  unpriced > 0 && [badge("unpriced", "warn", UNPRICED), " "],
  !(unpriced > 0 && amount === 0) && h("span", { title: usd(amount, 9) }, usd(amount)),
];

export function toast(text, tone = "good") {
  const note = h(`div.toast.${tone}`, text);
  const toasts = document.getElementById("toasts");
  toasts.hidePopover();
  toasts.showPopover(); // anew, to be above a dialog
  toasts.append(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 10000);
}

const DOUBLE_CLICK = 600;

/** Disables a button until `work` has ended and a double click is over. It keeps its focus. */
export async function rest(element, work) {
  const focused = document.activeElement === element;
  element.disabled = true;
  await Promise.all([work, new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK))]);
  element.disabled = false;
  if (focused && document.activeElement === document.body) element.focus({ preventScroll: true });
}

// The second click of a double click, like an Enter that is held down, lands on whatever the first has put there.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button, a")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
document.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && !event.target.matches("textarea") && event.preventDefault(), true);

/** A button that acts once for each click or double click, and reports the action's failure. */
export function button(style, label, action) {
  async function act() {
    try {
      await action();
    } catch (error) {
      toast(sentence(error.message), "bad");
    }
    refresh();
  }
  return h("button" + style, { type: "button", onclick: (event) => rest(event.currentTarget, Promise.resolve().then(act)) }, label);
}

/** A search box whose words are in the address, as `search`. */
export function search(placeholder) {
  let timer;
  const oninput = ({ target }) => {
    remember("search", target.value.trim());
    clearTimeout(timer);
    timer = setTimeout(refresh, 200);
  };
  return h("input.search", { type: "search", placeholder, "aria-label": placeholder, value: place().query.get("search"), oninput });
}

const PAGE = 50;

/** A live region with the first items of a list, and a button for more. */
export function liveList(route, draw, every) {
  let wanted = history.state?.wanted ?? PAGE;
  const showMore = () => bookmark({ wanted: (wanted += PAGE) });
  const load = async () => {
    const asked = route();
    return { asked, ...(await list(asked, wanted)) };
  };
  return live(load, ({ items, more }) => [draw(items), more && button(".more", "Show more", showMore)], every);
}
