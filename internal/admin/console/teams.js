// Teams, whose keys share their budgets.

import { call, get, list, may, path } from "./api.js";
import { budgetBars, budgetEditor, creditButton, creditList } from "./budgets.js";
import { dialog, differences, refuseConflicts, warnOnce } from "./dialog.js";
import { h, icon } from "./dom.js";
import { plural } from "./format.js";
import { keyTable } from "./keys.js";
import { live } from "./live.js";
import { address } from "./place.js";
import { hasSpent } from "./spend.js";
import { button, card, chip, empty, field, heading, liveList, nameInput, select, table } from "./widgets.js";

/** The team of that name, and then each one above it. */
export async function lineage(name) {
  const teams = [];
  while (name && !teams.some((team) => team.name === name)) {
    teams.push(await get(path`teams/${name}`));
    name = !teams.at(-1).problem && teams.at(-1).parent;
  }
  return teams;
}

/** Each team followed by those below it, with their depth. One that has lost its place comes at the top. */
function asTree(teams) {
  const below = Map.groupBy(teams, (team) => (team.problem ? undefined : team.parent));
  const branch = (parent, depth) => (below.get(parent) ?? []).flatMap((team) => [{ ...team, depth }, ...branch(team.name, depth + 1)]);
  return branch(undefined, 0);
}

async function editTeam(name) {
  const { items } = await list("teams");
  const own = items.find((team) => team.name === name)?.fields ?? {};
  const budgets = budgetEditor(own.budgets ?? []);
  const before = { parent: own.parent || null, budgets: budgets.read() };
  const parents = new Set([...items.map((team) => team.name), own.parent].filter((other) => other && other !== name));
  const warn = warnOnce();
  let changes;

  async function prepare({ values }) {
    budgets.check();
    changes = differences(before, { parent: values.parent || null, budgets: budgets.read() });
    if (name) return refuseConflicts(changes, own, (await get(path`teams/${name}`)).fields);

    changes.name = values.name.trim();
    const isNew = !items.some((team) => team.name === changes.name);
    warn(isNew && (await hasSpent("team", changes.name)) &&
      `A team named ${changes.name} existed before, and the new one would take over its spend. Choose another name, or press Create team again to accept that.`);
  }
  await dialog({
    title: name ? `Change ${name}` : "New team",
    body: [
      !name && field("Name", nameInput("name", 64, "data")),
      field("Part of", select({ name: "parent" }, [["", "No other team"], ...parents], own.parent), "Its calls also count against that team's budgets."),
      budgets.element,
    ],
    confirm: name ? "Save" : "Create team",
    prepare,
    submit: () => (name ? call("PATCH", path`teams/${name}`, changes) : call("POST", "teams", changes)),
    done: (team) => (!name ? `Created ${team.name}.` : Object.keys(changes).length ? `Changed ${name}.` : "Nothing was changed."),
  });
}

async function deleteTeam(name) {
  const deleted = await dialog({
    title: `Delete ${name}?`,
    body: h("p", "It must have no keys and no teams below it. Its spend stays in the reports."),
    confirm: "Delete",
    tone: "danger",
    submit: () => call("DELETE", path`teams/${name}`),
    done: () => `Deleted ${name}.`,
  });
  if (deleted && location.hash === path`#/teams/${name}`) location.hash = "#/teams";
}

const teamActions = ({ name, source, budgets }) => [
  creditButton("teams", name, budgets),
  may("pay") && source === "api" && [button(".quiet.small", "Change", () => editTeam(name)), button(".quiet.small", "Delete", () => deleteTeam(name))],
];

const teamFacts = (team) =>
  [team.keys ? plural(team.keys, "key") : "No keys of its own", team.parent && `in ${team.parent}`, team.source === "file" && "from the config file"].filter(Boolean).join(" · ");

export const teamTable = (teams) => table([
  ["Team", ".name", (team) => h("div", { style: { paddingLeft: `${18 * (team.depth ?? 0)}px` } },
    h("a", { href: path`#/teams/${team.name}` }, team.name), h("small.muted", teamFacts(team)))],
  ["Budgets", ".wide", budgetBars],
  ["", "", (team) => h("div.row.actions", teamActions(team))],
], teams, (team) => team.name);

export const teamsPage = () => [
  heading("Teams", "Every call must fit the budgets of its key, of the key's team, and of each team above that.",
    may("pay") && button(".primary", [icon("plus"), "New team"], () => editTeam())),
  live(() => list("teams"), ({ items }) => h("section.card", items.length
    ? teamTable(asTree(items))
    : empty("No teams", "Make one for the company and one below it for each group, and then put keys in them.")), 5000),
];

export function teamPage(name) {
  const drawKeys = (keys) => card("Keys in it and below it", null, keys.length ? keyTable(keys) : empty("No keys", "Choose this team in a key's form."));
  const draw = ([team, ...above], first) => [
    heading(name, [h("a", { href: "#/teams" }, "Teams"), " / ", teamFacts(team)], teamActions(team)),
    h("div.row", chip(address("spend", { team: name, by: "key" }), "Its spend")),
    card("Budgets", null, h("div.body", budgetBars(team))),
    above.length > 0 && card("Teams above it, whose budgets also hold", null, teamTable(above)),
    h("div.stack", { "data-key": "details", "data-own": true }, first && [liveList(() => path`keys?team=${name}`, drawKeys, 5000), creditList("teams", name)]),
  ];
  return live(() => lineage(name), draw, 5000);
}
