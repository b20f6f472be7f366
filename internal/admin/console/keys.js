// The list of keys.

import { call, may, path } from "./api.js";
import { budgetBars } from "./budgets.js";
import { h, icon } from "./dom.js";
import { editKey, revoke, rotate } from "./keyform.js";
import { place } from "./place.js";
import { refusals } from "./refusals.js";
import { badge, button, heading, liveList, nothing, search, table, toast, when } from "./widgets.js";

const expired = (key) => new Date(key.expires_at) < Date.now();

export const keyBadges = (key) => [key.paused && badge("paused", "warn"), expired(key) && badge("expired", "bad")];

export const keyFacts = (key) => [
  key.profile && `Profile ${key.profile}`,
  key.team && [" · in ", h("a", { href: path`#/teams/${key.team}` }, key.team)],
  key.source === "file" && " · from the config file",
  key.expires_at && !expired(key) && [" · expires ", when(key.expires_at)],
];

async function switchKey(order, key) {
  const { paused } = await call("POST", order, { key });
  if (paused.keys.includes(key)) toast(`Paused ${key}.`);
  else if (paused.all) toast(`Resumed ${key}, but everything is still paused.`, "warn");
  else toast(`Resumed ${key}.`);
}

export const keyActions = ({ name, source, paused }) => may("change") && [
  source === "api" && [button(".quiet.small", "Change", () => editKey(name)), button(".quiet.small", "Rotate", () => rotate(name)), button(".quiet.small", "Revoke", () => revoke(name))],
  button(".switch.small", paused ? "Resume" : "Pause", () => switchKey(paused ? "resume" : "pause", name)),
];

export const keyTable = (keys) => table([
  ["Key", ".name", (key) => [h("div.row.wrap", h("a", { href: path`#/keys/${key.name}` }, key.name), keyBadges(key)), h("small.muted", keyFacts(key))]],
  ["Budgets", ".wide", budgetBars],
  ["", "", (key) => h("div.row.actions", keyActions(key))],
], keys, (key) => key.name);

export const newKeyButton = (style = "") => may("change") && button(".primary" + style, [icon("plus"), "New key"], () => editKey());

export function keysPage() {
  const draw = (keys) => h("section.card", keys.length ? keyTable(keys) : nothing("No keys", "Make one for each app, to give it a budget and a profile."));
  return [
    heading("Keys", "Who may call, and how much they may spend.", newKeyButton()),
    refusals(),
    search("Search keys"),
    liveList(() => path`keys?search=${place().query.get("search")}`, draw, 5000),
  ];
}
