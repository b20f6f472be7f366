// The notes that the memory tools read and add to.

import { get, list, may, path, request } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { sentence } from "./live.js";
import { address } from "./place.js";
import { button, card, chip, empty, field, heading, liveList, toast } from "./widgets.js";

/** Each write names the version that was read, so that it cannot erase a note that came since. */
function editor(route, owner, notes, version) {
  const text = h("textarea", { rows: 16, spellcheck: "false", readonly: !may("change"), "aria-label": "Notes", placeholder: "No notes yet. Write Markdown here." }, notes);
  const conflict = h("div.body.stack.tight.conflict", { hidden: true, role: "alert" });

  async function write(method, body) {
    try {
      version = (await request(method, route, { body, headers: { "If-Match": version } })).headers.get("ETag");
      conflict.hidden = true;
      return true;
    } catch (error) {
      if (error.code !== "notes_changed") throw error;
      const now = await request("GET", route);
      version = now.headers.get("ETag");
      fill(conflict,
        h("p.notice.bad", "Nothing was done: these notes have changed since you opened them, and now read as follows. Copy what you want to keep into your text, and try again."),
        h("pre.secret", (await now.text()) || "(They have been deleted.)")).hidden = false;
      return false;
    }
  }
  async function remove() {
    const removed = await dialog({ title: "Delete these notes?", body: h("p", owner + "."), confirm: "Delete", tone: "danger", submit: () => write("DELETE") });
    if (!removed) return;
    text.value = "";
    toast("Deleted.");
  }
  async function save() {
    const blank = !text.value.trim();
    if (await write(blank ? "DELETE" : "PUT", blank ? undefined : text.value)) toast(blank ? "Deleted." : "Saved.");
  }
  return card(owner, may("change") && h("div.row", button(".quiet.small", "Delete", remove), button(".primary.small.save", "Save", save)), conflict, text);
}

function owners(key) {
  const link = ({ user }) => chip(address("memory", { key, user }), user ?? "The project");
  const draw = (found) => h("div.row.wrap.owners", h("span.muted", found.length ? "There are notes on:" : `The key ${key} has no notes.`), found.map(link));
  return liveList(() => path`memory/${key}/users`, draw, 15000);
}

export function memoryPage(query) {
  const [key, user] = [query.get("key") ?? "", query.get("user") ?? ""];
  const names = h("datalist", { id: "key-names" });
  const pane = h("div.stack", !key && h("section.card", empty("Choose a key", "Each key has notes of its own, and more for each of its end users.")));
  const elsewhere = h("section.card", { hidden: true }, empty("These are not open yet", "Press Open to see the notes of that key and user."));
  const fail = (error) => fill(pane, h("p.notice.bad", { role: "alert" }, sentence(error.message)));

  async function open() {
    const route = path`memory/${key}?user=${user}`;
    const response = await request("GET", route);
    const owner = user ? `Notes on ${user}, for ${key}` : `Project notes of ${key}`;
    fill(pane, owners(key), editor(route, owner, await response.text(), response.headers.get("ETag")));
  }
  Promise.all([get("status"), list("keys", 1000)]).then(
    ([status, { items }]) => fill(names, status.open && h("option", "open"), items.map(({ name }) => h("option", name))), fail);
  if (key) open().catch(fail);

  const chosen = () => ({ key: form.elements.key.value.trim(), user: form.elements.user.value || null });
  const isOpen = () => chosen().key === key && (chosen().user ?? "") === user;
  // The editor is there only while the fields name its notes.
  const oninput = () => {
    elsewhere.hidden = isOpen() || !key;
    pane.hidden = !elsewhere.hidden;
  };
  const onsubmit = (event) => {
    event.preventDefault();
    if (isOpen()) open().catch(fail);
    else location.hash = address("memory", chosen());
  };
  const form = h("form.row.wrap.picker", { onsubmit, oninput },
    field("Key", h("input", { name: "key", list: "key-names", required: true, value: key, autocomplete: "off" })),
    field("End user", h("input", { name: "user", value: user, placeholder: "Optional", autocomplete: "off" })),
    h("button", { type: "submit" }, "Open"), names);
  return [heading("Memory", "Notes that a model reads in later conversations."), form, pane, elsewhere];
}
