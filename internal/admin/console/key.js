// One key: its budgets and its teams', its end users, and its credits.

import { get, may, path } from "./api.js";
import { budgetBar, budgetBars, creditButton, creditList } from "./budgets.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { editAllowance } from "./keyform.js";
import { keyActions, keyBadges, keyFacts } from "./keys.js";
import { live } from "./live.js";
import { address, place } from "./place.js";
import { refusals } from "./refusals.js";
import { lineage, teamTable } from "./teams.js";
import { badge, button, card, chip, cost, heading, liveList, nothing, search, table } from "./widgets.js";

export function keyPage(name) {
  async function load() {
    const key = await get(path`keys/${name}`);
    return { key, teams: await lineage(key.team) };
  }
  const draw = ({ key, teams }, first) => [
    heading([name, " ", keyBadges(key)], [h("a", { href: "#/keys" }, "Keys"), " / ", keyFacts(key)], keyActions(key)),
    h("div.row.wrap",
      chip(address("spend", { key: name, by: "model" }), "Its spend"),
      may("look") && [chip(address("sessions", { key: name }), "Its sessions"), chip(address("memory", { key: name }), "Its notes")],
      Object.entries(key.labels ?? {}).map(([label, value]) => badge(`${label}: ${value}`))),
    card("Budgets", creditButton("keys", name, key.budgets), h("div.body", budgetBars(key))),
    teams.length > 0 && card("Its teams' budgets, which also hold", null, teamTable(teams)),
    h("div.stack", { "data-key": "details", "data-own": true }, first && [refusals(name), users(key), creditList("keys", name)]),
  ];
  return live(load, draw, 5000);
}

function users({ name, source }) {
  const editable = may("change") && source === "api";
  const columns = [
    ["User", ".name", ({ user, user_name, own_budgets }) => h("div.row.wrap", h("a", { href: address("spend", { key: name, user, by: "calls" }), title: user }, user_name || user), own_budgets && badge("own allowance"))],
    ["Budgets", ".wide", ({ budgets }) => h("div.budgets", budgets.length ? budgets.map(budgetBar) : h("small.muted", "None for each user"))],
    ["Calls", ".number", ({ calls }) => count(calls)],
    ["30 days", ".number", (row) => cost(row.cost_usd, row.unpriced_calls)],
    ["", "", ({ user, budgets }) => h("div.row.actions",
      creditButton("keys", name, budgets.filter(({ team }) => !team), user), editable && button(".quiet.small", "Allowance", () => editAllowance(name, user)))],
  ];
  const draw = (found) => card("End users", editable && button(".quiet.small", "Add an allowance", () => editAllowance(name)),
    found.length ? table(columns, found, ({ user }) => user) : nothing("No end users in the last 30 days", "A client names them in a request's user field, or in X-Toolgate-User."));
  return [search("Search end users"), liveList(() => path`keys/${name}/users?search=${place().query.get("search")}`, draw, 15000)];
}
