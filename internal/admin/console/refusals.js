// Who is being refused, and why.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { live, sentence } from "./live.js";
import { card, table, when } from "./widgets.js";

const SHOWN = 5;

const COLUMNS = [
  ["Key", ".name", ({ key, user }) => [h("a", { href: path`#/keys/${key}` }, key), user && h("small.muted.clip", user)]],
  ["Why", ".wide", ({ reason }) => sentence(reason)],
  ["", ".number", ({ times }) => plural(times, "time")],
  ["Last", ".number.muted", ({ last }) => when(last)],
];

const rows = (refused) => table(COLUMNS, refused, ({ key, user, code }) => `${key} ${code} ${user}`);

/** The last hour's refusals, of one key or of all. It shows nothing if there were none. */
export const refusals = (key) => live(() => get(path`refusals?key=${key}`), ({ data }) => data.length > 0 && h("div.refusals",
  card("Refused in the last hour", null, rows(data.slice(0, SHOWN)),
    data.length > SHOWN && h("details", h("summary", `${data.length - SHOWN} more`), rows(data.slice(SHOWN))))), 5000);
