// The forms that make, change and end keys.

import { call, get, list, path } from "./api.js";
import { asSettings, budgetEditor } from "./budgets.js";
import { dialog, differences, refuseConflicts, warnOnce } from "./dialog.js";
import { h } from "./dom.js";
import { hasSpent } from "./spend.js";
import { button, field, nameInput, select, toast } from "./widgets.js";

const showLabels = (labels = {}) => Object.entries(labels).map(([name, value]) => `${name}=${value}`).join("\n");

function readLabels(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => line.match(/^\s*([^=]*?)\s*=\s*(.*?)\s*$/)?.slice(1));
  if (pairs.includes(undefined)) throw new Error("Write each label on a line of its own, as name=value.");
  return Object.fromEntries(pairs);
}

/** What a new key would take over from a revoked one of its name, in words, or "". */
async function inheritance(name) {
  const [status, sessions, spent, notes] = await Promise.all([get("status"), list(path`sessions?key=${name}`, 1), hasSpent("key", name), get(path`memory/${name}/users`)]);
  const found = { "its pause": status.paused.keys.includes(name), "its sessions and files": sessions.items.length, "its spend": spent, "its notes": notes.data.length };
  return Object.keys(found).filter((what) => found[what]).join(", ");
}

/** The form for a new key, or for changing one. It sends only what the reader has changed. */
export async function editKey(name) {
  const [status, profiles, teams, key] = await Promise.all([get("status"), list("profiles"), list("teams"), name && get(path`keys/${name}`)]);
  const own = key?.fields ?? {};
  const budgetsOf = (profile) => asSettings(profiles.items.find((candidate) => candidate.name === profile)?.budgets ?? []);

  // Budgets that come from the profile are in the form too, or adding one would drop them.
  let inherited = own.budgets ? null : budgetsOf(own.profile ?? "default");
  const budgets = budgetEditor(own.budgets ?? inherited);
  const inherits = () => JSON.stringify(budgets.read()) === JSON.stringify(inherited);
  const profile = select({ name: "profile", onchange: () => inherits() && inherit() }, [...new Set([...status.profiles, own.profile ?? "default"])], own.profile ?? "default");
  function inherit() {
    inherited = budgetsOf(profile.value);
    budgets.set(inherited);
  }
  budgets.element.querySelector(".add-budget").after(h("button.quiet.small", { type: "button", onclick: inherit }, "Use the profile's"));

  const expiry = own.expires_at?.slice(0, 10) ?? "";
  const read = ({ profile, team, expires, labels }) =>
    ({ profile, team: team || null, expires_at: expires || null, labels: readLabels(labels), budgets: inherits() ? null : budgets.read() });
  const before = read({ profile: profile.value, team: own.team, expires: expiry, labels: showLabels(own.labels) });
  const warn = warnOnce();
  let changes;

  async function prepare({ values }) {
    budgets.check();
    changes = differences(before, read(values));
    if (changes.labels) changes.labels = { ...Object.fromEntries(Object.keys(own.labels ?? {}).map((label) => [label, null])), ...changes.labels };
    if (key) return refuseConflicts(changes, own, (await get(path`keys/${name}`)).fields);

    changes.name = values.name.trim();
    const isNew = await get(path`keys/${changes.name}`).then(() => false, (error) => error.status === 404);
    const left = isNew && (await inheritance(changes.name));
    warn(left && `A key named ${changes.name} existed before, and the new one would take over ${left}. Choose another name, or press Create key again to accept that.`);
  }
  const saved = await dialog({
    title: key ? `Change ${name}` : "New key",
    body: [
      status.open && h("p.notice.warn", "This proxy is open. Its first key closes it for good: every client will need one."),
      !key && field("Name", nameInput("name", 64, "support-bot"), "Spend belongs to the name, so it survives rotation."),
      h("div.pair.three",
        field("Profile", profile),
        field("Team", select({ name: "team" }, [["", "None"], ...new Set([...teams.items.map((team) => team.name), own.team].filter(Boolean))], own.team)),
        field("Expires (UTC)", h("input", { name: "expires", type: "date", value: expiry }))),
      budgets.element,
      field("Labels", h("textarea", { name: "labels", rows: 2, placeholder: "cost_centre=4410", spellcheck: "false" }, showLabels(own.labels)), "One on each line, to sum spend by."),
    ],
    confirm: key ? "Save" : "Create key",
    prepare,
    submit: () => (key ? call("PATCH", path`keys/${name}`, changes) : call("POST", "keys", changes)),
    done: key && (() => (Object.keys(changes).length ? `Changed ${name}.` : "Nothing was changed.")),
  });
  if (saved?.key) await showSecret(saved);
}

/** Gives one end user budgets of their own, or takes them away. */
export async function editAllowance(name, user) {
  const key = await get(path`keys/${name}`);
  const entryOf = ({ fields }, whose = user) => fields?.users?.find((entry) => entry.name === whose);
  const budgets = budgetEditor(entryOf(key)?.budgets ?? asSettings(key.budgets.filter(({ each }) => each)), false);
  const before = JSON.stringify(budgets.read());
  let others;
  await dialog({
    title: user ? `Allowance of ${user}` : "One user's allowance",
    body: [
      h("p", "These replace the key's budgets for each user. Its other budgets still hold."),
      !user && field("End user", nameInput("user", 256), "As the client names them."),
      budgets.element,
      entryOf(key) && h("label.row.check", h("input", { type: "checkbox", name: "usual" }), "Go back to the usual allowance"),
    ],
    confirm: "Save",
    async prepare({ values }) {
      if (!values.usual) budgets.check();
      if (user && !values.usual && JSON.stringify(budgets.read()) === before) throw new Error("Nothing is changed, so there is nothing to save.");
      const now = await get(path`keys/${name}`);
      if (!user && entryOf(now, values.user)) throw new Error(`The user ${values.user} has an allowance already. Change it in the list of end users.`);
      refuseConflicts({ allowance: true }, { allowance: entryOf(key) }, { allowance: entryOf(now) });
      others = (now.fields?.users ?? []).filter((entry) => entry.name !== user);
    },
    submit: (values) => call("PATCH", path`keys/${name}`, { users: values.usual ? others : [...others, { name: user ?? values.user, budgets: budgets.read() }] }),
    done: () => "Saved the allowance.",
  });
}

function showSecret({ name, key }) {
  const secret = h("code.secret", key);
  const copy = async () => {
    getSelection().selectAllChildren(secret);
    // The clipboard's own API is missing on plain HTTP, except on this machine.
    const copied = navigator.clipboard ? await navigator.clipboard.writeText(key).then(() => true, () => false) : document.execCommand("copy");
    toast(copied ? "Copied." : "The browser did not copy it. It is selected: copy it yourself.", copied ? "good" : "bad");
  };
  return dialog({
    title: `The secret of ${name}`,
    body: [h("p", "Copy it now. Only its hash is kept, so it cannot be shown again."), h("div.row", secret, button("", "Copy", copy))],
    confirm: "Done",
    cancel: null,
  });
}

export async function rotate(name) {
  const key = await dialog({
    title: `Rotate ${name}?`,
    body: h("p", "It gets a new secret, and the old one stops working. Its spend and its sessions stay."),
    confirm: "Rotate",
    submit: () => call("POST", path`keys/${name}/rotate`),
  });
  if (key) await showSecret(key);
}

export async function revoke(name) {
  const revoked = await dialog({
    title: `Revoke ${name}?`,
    body: [
      h("p", "New requests with it are refused. To stop the running ones as well, pause it first."),
      h("label.row.check", h("input", { type: "checkbox", name: "purge" }), "Also delete its sessions, files and notes"),
    ],
    confirm: "Revoke",
    tone: "danger",
    submit: ({ purge }) => call("DELETE", path`keys/${name}` + (purge ? "?purge=true" : "")),
    done: ({ purged }) => `Revoked ${name}${purged ? ", and deleted what it kept" : ""}.`,
  });
  if (revoked && location.hash.startsWith("#/keys/")) location.hash = "#/keys";
}
