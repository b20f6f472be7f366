// The list of live and past sessions.

import { list, path } from "./api.js";
import { h } from "./dom.js";
import { count, usd } from "./format.js";
import { badge, button, empty, heading, live, refresh, search, table, when } from "./widgets.js";

const PAGE = 50;

export function stateBadge(session) {
  if (session.live) return badge("live", "live");
  if (session.stopped === "approval" || session.stopped === "question") return badge("asks the user", "warn");
  if (session.stopped === "aborted") return badge("aborted", "bad");
  if (session.stopped) return badge("stopped: " + session.stopped.replace("_", " "), "warn");
  return session.unfinished ? badge("unfinished", "warn") : badge("done");
}

function row(session) {
  return h("tr.linked",
    h("td.wide", h("a.clip", { href: path`#/sessions/${session.uid}` }, session.title || session.id),
      h("small.muted.clip", [session.id, session.model].filter(Boolean).join(" · "))),
    h("td", session.key, session.user && h("small.muted.clip", session.user)),
    h("td", stateBadge(session)),
    h("td.number", count(session.tool_calls)),
    h("td.number", usd(session.cost_usd)),
    h("td.number.muted", when(session.updated_at)));
}

export function sessionTable(sessions) {
  if (!sessions.length) return empty("No sessions", "A session begins when a model calls its first tool.");
  return table([h("th", "Session"), h("th", "Key"), h("th", "State"), h("th.number", "Calls"), h("th.number", "Cost"), h("th.number", "Active")], sessions.map(row));
}

export function sessionsPage(query) {
  const words = search("Search titles, ids, keys, users and models", query.get("search"));
  const onlyLive = h("input", { type: "checkbox", onchange: refresh });
  let wanted = PAGE;
  const load = () => list(path`sessions?search=${words.value.trim()}&live=${onlyLive.checked}&key=${query.get("key")}`, wanted);
  const draw = ({ items, more }) => [h("section.card", sessionTable(items)), more && button(".more", "Show more", () => (wanted += PAGE))];
  return [
    heading("Sessions", query.get("key") ? `Conversations of the key ${query.get("key")} that used tools.` : "Conversations that used tools, the latest first."),
    h("div.row", words, h("label.row.check", onlyLive, "Live only")),
    live(load, draw, 3000),
  ];
}
