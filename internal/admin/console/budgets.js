// Budgets: how they are shown, edited and credited.

import { call, may, path } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h, icon } from "./dom.js";
import { count, usd } from "./format.js";
import { badge, button, card, field, liveList, select, table, when } from "./widgets.js";

const UNITS = ["usd", "tokens", "requests"];
const MOST_USD = 1e6;
const PERIODS = ["minute", "hour", "day", "week", "month", "total"];

const unitOf = (budget) => UNITS.find((name) => name in budget);

const amountIn = (unit, amount) => (unit === "usd" ? usd(amount) : `${count(amount)} ${unit}`);

const unitSelect = (attributes, units, chosen) => select(attributes, units.map((unit) => [unit, unit === "usd" ? "dollars" : unit]), chosen);

const amountInput = (attributes) => h("input", { type: "number", min: 0, step: "any", required: true, ...attributes });

/** The API names an amount by its unit, and would refuse these in those terms. */
function checkAmount(budget) {
  const [unit, amount] = [unitOf(budget), budget[unitOf(budget)]];
  if (unit === "usd" && !(amount >= 1e-9 && amount <= MOST_USD)) throw new Error(`An amount of dollars must be above zero, and at most ${usd(MOST_USD)}.`);
  if (unit !== "usd" && !(amount > 0 && Number.isSafeInteger(amount))) throw new Error(`An amount of ${unit} must be a whole number above zero.`);
  return budget;
}

const allowance = ({ unit, per, limit }) => `${amountIn(unit, limit)} ${per === "total" ? "in total" : "per " + per}`;

export function budgetBar(balance) {
  const { unit, limit, credit, spent, held, resets_at } = balance;
  const share = (amount) => ({ style: { width: `${Math.min(100, (100 * amount) / limit)}%` } });
  const tone = spent >= 0.95 * limit ? ".bad" : spent >= 0.8 * limit ? ".warn" : "";
  const notes = [credit > 0 && ` · with a credit of ${amountIn(unit, credit)}`, held > 0 && ` · ${amountIn(unit, held)} held`];
  return h("div.budget",
    h("small", h("strong", unit === "usd" ? usd(spent) : count(spent)), h("span.muted", ` of ${allowance(balance)}`)),
    h("div.meter" + tone, h("div", share(spent)), h("div.held", share(held))),
    h("small.muted", resets_at ? ["Resets ", when(resets_at)] : "Never resets", notes));
}

/** The budgets of a key or a team, or why it cannot be used. */
export function budgetBars({ budgets, problem }) {
  if (problem) return h("p.notice.bad", "Unusable: ", problem);
  const one = (balance) => (balance.each ? h("small.each.muted", `${allowance({ ...balance, limit: balance.limit - (balance.credit ?? 0) })} for each user`) : budgetBar(balance));
  return h("div.budgets", budgets.length ? budgets.map(one) : h("small.muted", "No budget"));
}

/** Balances as the settings that would make them. */
export const asSettings = (balances) =>
  balances.map(({ unit, per, each, limit, credit = 0 }) => ({ [unit]: Number((limit - credit).toFixed(9)), per, ...(each && { each }) }));

/** A list of budgets in a form. With `perUser` false, none can be for each user. */
export function budgetEditor(budgets, perUser = true) {
  const rows = h("div.stack.tight");
  function row(budget) {
    const unit = unitOf(budget);
    const element = h("div.row.wrap.budget-row",
      amountInput({ value: budget[unit], "aria-label": "Amount" }),
      unitSelect({ "aria-label": "Unit" }, UNITS, unit), "per", select({ "aria-label": "Period" }, PERIODS, budget.per),
      h("label.row.check", { hidden: !perUser }, h("input", { type: "checkbox", checked: perUser && budget.each === "user" }), "each user"),
      h("button.quiet.small", { type: "button", "aria-label": "Remove this budget", onclick: () => (element.remove(), add.focus()) }, "✕"));
    return element;
  }
  function readRow(element) {
    const [amount, unit, per, each] = element.querySelectorAll("input, select");
    return { [unit.value]: Number(amount.value), per: per.value, ...(each.checked && { each: "user" }) };
  }
  const read = () => [...rows.children].map(readRow);
  function onclick() {
    const unused = ["day", "month", "week", "hour"].find((per) => !read().some((budget) => "usd" in budget && budget.per === per && !budget.each));
    rows.append(row({ usd: 10, per: unused ?? "total" }));
    rows.lastChild.firstChild.select();
  }
  const add = h("button.small.add-budget", { type: "button", onclick }, icon("plus"), "Add a budget");
  const set = (replacements) => fill(rows, replacements.map(row));
  set(budgets);
  const hint = "A changed amount keeps what was spent. A new unit or period starts at zero.";
  return { read, set, check: () => read().forEach(checkAmount), element: h("div.field", h("span", "Budgets"), rows, h("div.row.wrap", add), h("small.muted", hint)) };
}

/** `kind` is keys or teams. With a user, the credit is for that user's budgets. */
export function creditButton(kind, name, balances, user) {
  const raised = balances.filter((balance) => Boolean(balance.each) === (user !== undefined));
  const units = UNITS.filter((unit) => raised.some((balance) => balance.unit === unit));
  const credit = () => dialog({
    title: `Credit ${user ?? name}`,
    body: [
      h("p", "This is extra room until the current periods end. What was spent stays on record, and the budgets of teams above are not raised."),
      h("div.pair", field("Amount", amountInput({ name: "amount" })), field("Unit", unitSelect({ name: "unit" }, units))),
      field("Reason", h("input", { name: "reason", maxlength: 160, required: true, autocomplete: "off" })),
    ],
    confirm: "Give credit",
    submit: ({ amount, unit, reason }) => call("POST", path`${kind}/${name}/credits`, checkAmount({ [unit]: Number(amount), reason, user })),
    done: (given) => `Credited ${user ?? name} with ${creditAmount(given)}.`,
  });
  return may("pay") && units.length > 0 && button(".credit.quiet.small", "Credit", credit);
}

const creditAmount = (credit) => amountIn(unitOf(credit), credit[unitOf(credit)]);

export function creditList(kind, name) {
  const columns = [
    ["Reason", ".wide", ({ reason, user }) => [reason || "None given", user !== undefined && [" ", badge(user || "unnamed users")]]],
    ["By", "", ({ by }) => by],
    ["Amount", ".number", creditAmount],
    ["Given", ".number.muted", ({ time }) => when(time)],
  ];
  const draw = (credits) => credits.length > 0 && card("Credits", null, table(columns, credits, ({ id }) => id));
  return liveList(() => path`${kind}/${name}/credits`, draw, 15000);
}
