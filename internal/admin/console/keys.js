// Keys, their budgets, and the forms that make and change them.

import { call, get, list, path } from "./api.js";
import { h, icon } from "./dom.js";
import { ago, count, usd } from "./format.js";
import { dailyChart, usage } from "./spend.js";
import { badge, button, dialog, empty, field, heading, live, refresh, search, table, toast, when } from "./widgets.js";

const PAGE = 50;
const UNITS = ["usd", "tokens", "requests"];
const PERIODS = ["minute", "hour", "day", "week", "month", "total"];

function budgetBar({ unit, per, each, limit, spent, held, resets_at }) {
  const show = unit === "usd" ? usd : count;
  const allowance = `${show(limit)}${unit === "usd" ? "" : " " + unit} ${per === "total" ? "in total" : "per " + per}`;
  if (each) return h("small.muted", `${allowance} for each user`);
  const share = (amount) => ({ style: { width: `${Math.min(100, (100 * amount) / limit)}%` } });
  const tone = spent >= 0.95 * limit ? ".bad" : spent >= 0.8 * limit ? ".warn" : "";
  return h("div.budget", { title: resets_at && `Resets ${ago(resets_at)}` },
    h("small", h("strong", show(spent)), h("span.muted", ` of ${allowance}`)),
    h("div.meter" + tone, h("div", share(spent)), h("div.held", share(held))));
}

const select = (attributes, choices, chosen) => h("select", attributes, choices.map((choice) => h("option", { selected: choice === chosen }, choice)));

function budgetRow(budget) {
  const unit = UNITS.find((name) => name in budget);
  const row = h("div.row.budget-row",
    h("input", { type: "number", min: 0, step: "any", required: true, value: budget[unit], "aria-label": "Amount" }),
    select({ "aria-label": "Unit" }, UNITS, unit), "per", select({ "aria-label": "Period" }, PERIODS, budget.per),
    h("label.row.check", h("input", { type: "checkbox", checked: budget.each === "user" }), "each user"),
    h("button.quiet.small", { type: "button", "aria-label": "Remove this budget", onclick: () => row.remove() }, "✕"));
  return row;
}

function readBudget(row) {
  const [amount, unit, per, each] = row.querySelectorAll("input, select");
  return { [unit.value]: Number(amount.value), per: per.value, ...(each.checked && { each: "user" }) };
}

/** The form for a new key, or for changing one. Fields that it does not show are left as they are. */
async function editKey(key) {
  const status = await get("status");
  const own = key?.fields ?? {};
  const expiry = own.expires_at?.slice(0, 10) ?? "";
  const rows = h("div.stack.tight", own.budgets?.map(budgetRow));
  const add = h("button.small.add-budget", { type: "button", onclick: () => rows.append(budgetRow({ usd: 10, per: "day" })) }, icon("plus"), "Add a budget");
  const submit = ({ name, profile, expires }) => {
    const fields = { profile };
    if (rows.children.length || own.budgets?.length) fields.budgets = rows.children.length ? [...rows.children].map(readBudget) : null;
    if (expires !== expiry) fields.expires_at = expires || null;
    return key ? call("PATCH", path`keys/${key.name}`, fields) : call("POST", "keys", { name: name.trim(), ...fields });
  };
  const saved = await dialog({
    title: key ? `Change ${key.name}` : "New key",
    body: [
      status.open && h("p.notice.warn", "This proxy is open. Its first key closes it for good: every client will need one."),
      !key && field("Name", h("input", { name: "name", required: true, maxlength: 64, placeholder: "team-a", autocomplete: "off" }), "Spend belongs to the name, so it survives rotation."),
      h("div.pair",
        field("Profile", select({ name: "profile" }, status.profiles, own.profile ?? "default")),
        field("Expires (UTC)", h("input", { name: "expires", type: "date", value: expiry }))),
      h("div.field", h("span", "Budgets"), rows, h("div.row", add, h("small.muted", "With none here, the profile's apply."))),
    ],
    confirm: key ? "Save" : "Create key",
    submit,
  });
  if (saved?.key) await showSecret(saved);
}

function showSecret({ name, key }) {
  refresh();
  const secret = h("code.secret", key);
  const copy = async () => {
    getSelection().selectAllChildren(secret);
    // The clipboard's own API is missing on plain HTTP, except on this machine.
    await (navigator.clipboard?.writeText(key) ?? document.execCommand("copy"));
    toast("Copied.");
  };
  return dialog({
    title: `The secret of ${name}`,
    body: [h("p", "Copy it now. Only its hash is kept, so it cannot be shown again."), h("div.row", secret, button("", "Copy", copy))],
    confirm: "Done",
    cancel: null,
  });
}

async function rotate({ name }) {
  const key = await dialog({
    title: `Rotate ${name}?`,
    body: h("p", "It gets a new secret, and the old one stops working. Its spend and its sessions stay."),
    confirm: "Rotate",
    submit: () => call("POST", path`keys/${name}/rotate`),
  });
  if (key) await showSecret(key);
}

const revoke = ({ name }) => dialog({
  title: `Revoke ${name}?`,
  body: h("p", "New requests with it are refused. To stop the running ones as well, pause it first."),
  confirm: "Revoke",
  tone: "danger",
  submit: () => call("DELETE", path`keys/${name}`),
});

function keyRow(key) {
  const expired = new Date(key.expires_at) < Date.now();
  return h("tr",
    h("td",
      h("div.row", h("a", { href: path`#/sessions?key=${key.name}` }, key.name), key.paused && badge("paused", "warn"), expired && badge("expired", "bad")),
      h("small.muted", key.profile, key.source === "file" && " · from the config file", key.expires_at && !expired && [" · expires ", when(key.expires_at)])),
    h("td.wide", h("div.budgets", key.problem ? h("p.notice.bad", key.problem) : key.budgets.length ? key.budgets.map(budgetBar) : h("small.muted", "No budget"))),
    h("td", h("div.row.actions",
      key.source === "api" && [button(".quiet.small", "Change", () => editKey(key)), button(".quiet.small", "Rotate", () => rotate(key)), button(".quiet.small", "Revoke", () => revoke(key))],
      button(".small", key.paused ? "Resume" : "Pause", () => call("POST", key.paused ? "resume" : "pause", { key: key.name })))));
}

export function keysPage() {
  const words = search("Search keys");
  let wanted = PAGE;
  const draw = ({ items, more }) => [
    h("section.card", items.length
      ? table([h("th", "Key"), h("th", "Budgets"), h("th")], items.map(keyRow))
      : empty("No keys", "Make one for each app or team, to give it a budget and a profile.")),
    more && button(".more", "Show more", () => (wanted += PAGE)),
  ];
  return [
    heading("Keys", "Who may call, and how much they may spend.", button(".primary.new-key", [icon("plus"), "New key"], () => editKey())),
    live(() => usage("day"), dailyChart, 15000),
    words,
    live(() => list(path`keys?search=${words.value.trim()}`, wanted), draw, 5000),
  ];
}
