// The notes that the memory tools read and add to.

import { call, get, list, path } from "./api.js";
import { fill, h } from "./dom.js";
import { button, card, empty, field, heading, toast } from "./widgets.js";

function editor(route, owner, notes) {
  const text = h("textarea", { rows: 18, spellcheck: "false", "aria-label": "Notes", placeholder: "No notes yet. Write Markdown here." }, notes);
  const save = async () => {
    await call("PUT", route, text.value);
    toast("Saved.");
  };
  return card(owner, button(".primary.small.save", "Save", save), text);
}

export function memoryPage(query) {
  const [key, user] = [query.get("key"), query.get("user")];
  const names = h("datalist", { id: "key-names" });
  const pane = h("div.stack", !key && h("section.card", empty("Choose a key", "Each key has notes of its own, and more for each of its end users.")));
  const fail = (error) => fill(pane, h("p.notice.bad", error.message));

  Promise.all([get("status"), list("keys", 200)]).then(
    ([status, { items }]) => fill(names, status.open && h("option", "open"), items.map(({ name }) => h("option", name))), fail);
  if (key) {
    const route = path`memory/${key}?user=${user}`;
    get(route).then((notes) => fill(pane, editor(route, user ? `Notes on ${user}, for ${key}` : `Project notes of ${key}`, notes)), fail);
  }
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = "/memory?" + new URLSearchParams(new FormData(event.target));
  };
  return [
    heading("Memory", "Notes that a model reads in later conversations."),
    h("form.row.picker", { onsubmit },
      field("Key", h("input", { name: "key", list: "key-names", required: true, value: key, autocomplete: "off" })),
      field("End user", h("input", { name: "user", value: user, placeholder: "None: the project's notes" })),
      h("button", { type: "submit" }, "Open"), names),
    pane,
  ];
}
