// The list of live and past sessions.

import { path } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { refresh } from "./live.js";
import { place, remember } from "./place.js";
import { badge, cost, empty, heading, liveList, nothing, search, table, when } from "./widgets.js";

export function stateBadge(session) {
  if (session.live) return badge("live", "live");
  if (session.failure) return badge("failed", "bad", session.failure);
  if (session.stopped === "approval" || session.stopped === "question") return badge("asks the user", "warn");
  if (session.stopped === "aborted") return badge("aborted", "bad");
  if (session.stopped) return badge("stopped: " + session.stopped.replaceAll("_", " "), "warn");
  return session.unfinished ? badge("unfinished", "warn") : badge("done");
}

/** A round is counted once it is over. */
export const sessionCost = ({ billed_usd, unpriced, live }) => [cost(billed_usd, unpriced), live && h("small.muted", "+ this round")];

const COLUMNS = [
  ["Session", ".wide", (session) => [
    h("a.clip", { href: path`#/sessions/${session.uid}` }, session.title || session.id),
    h("small.muted.clip", [session.id, session.forked_from && "a fork", session.model].filter(Boolean).join(" · ")),
  ]],
  ["Key", "", (session) => [h("span.clip", session.key), session.user && h("small.muted.clip", session.user_name || session.user)]],
  ["State", "", stateBadge],
  ["Tool calls", ".number", (session) => count(session.tool_calls)],
  ["Cost", ".number", sessionCost],
  ["Active", ".number.muted", (session) => when(session.updated_at)],
];

export function sessionTable(sessions) {
  if (sessions.length) return table(COLUMNS, sessions, (session) => session.uid, ".linked");
  const { query } = place();
  return query.has("live") && !query.has("search") ? empty("No session is live", "Untick Live only to see the past ones.")
    : nothing("No sessions", "A session begins when a model calls its first tool.");
}

export function sessionsPage(query) {
  const key = query.get("key");
  const onchange = ({ target }) => {
    remember("live", target.checked);
    refresh();
  };
  const route = () => path`sessions?search=${place().query.get("search")}&live=${place().query.has("live")}&key=${key}`;
  return [
    heading("Sessions", key ? `Conversations of the key ${key} that used tools.` : "Conversations that used tools, the latest first."),
    h("div.row.wrap", search("Search titles, ids, keys, users and models"), h("label.row.check", h("input", { type: "checkbox", checked: query.has("live"), onchange }), "Live only")),
    liveList(route, (sessions) => h("section.card", sessionTable(sessions)), 3000),
  ];
}
