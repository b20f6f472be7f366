// Forms that open over the page.

import { fill, h } from "./dom.js";
import { refresh, sentence } from "./live.js";
import { rest, toast } from "./widgets.js";

const WORDS = {
  name: "the name", expires_at: "the expiry", parent: "the team above it",
  input_usd_per_mtok: "the input price", output_usd_per_mtok: "the output price",
  cached_input_usd_per_mtok: "the price of cache reads", cache_write_usd_per_mtok: "the price of cache writes",
};

/** Names the field at fault as the form does, not as the API does. */
function inWords({ message, param }) {
  if (!param || !message.startsWith(param + " ")) return sentence(message);
  const budget = param.match(/budgets\[(\d+)\]/);
  const field = budget ? `budget ${Number(budget[1]) + 1}` : WORDS[param] ?? "the " + param.replace(/^labels\./, "label ");
  return sentence(field + message.slice(param.length).replace(" usd ", " dollar "));
}

/**
 * Resolves to what `submit` returns, or to undefined if dismissed. A failure is
 * shown, and the form stays.
 *
 * Cancel always means that nothing is done. So any waiting belongs in `prepare`,
 * which gets a way to say so and must change nothing. Once `submit` has begun,
 * there is no Cancel, and its outcome is reported even if the dialog is closed by force.
 * `done` words the server's answer. With `cancel` null, only the one button closes it.
 */
export function dialog({ title, body, confirm, tone = "primary", cancel = "Cancel", prepare, submit = () => true, done }) {
  return new Promise((resolve) => {
    const problem = h("p.notice.bad", { hidden: true, role: "alert" });
    const progress = h("p.notice.plain", { hidden: true, role: "status" });
    const say = (text) => (fill(progress, text).hidden = !text);
    const proceed = h(`button.${tone}`, { type: "submit" }, confirm);
    const dismiss = h("button", { type: "button", hidden: !cancel, onclick: () => box.close() }, cancel);
    let sent;
    function setSent(value) {
      sent = dismiss.disabled = value;
      box.setAttribute("closedby", sent || !cancel ? "none" : "closerequest");
    }

    async function onsubmit(event) {
      event.preventDefault();
      if (proceed.disabled) return;
      const values = Object.fromEntries(new FormData(event.target));
      proceed.disabled = problem.hidden = true;
      try {
        await prepare?.({ values, say, cancelled: () => !box.open });
        if (!box.open) return;
        setSent(true);
        say("Sent, so it can no longer be cancelled. Waiting for the answer…");
        const answer = await submit(values);
        if (done) toast(done(answer));
        resolve(answer);
        box.close();
      } catch (error) {
        fill(problem, inWords(error)).hidden = false;
        if (sent && !box.open) resolve(toast(inWords(error), "bad"));
        setSent(false);
        say("");
        await rest(proceed); // the press that met a warning must not also accept it
        if (!box.contains(document.activeElement)) proceed.focus();
      }
      refresh();
    }
    const oncancel = (event) => (sent || !cancel) && event.preventDefault(); // for browsers that ignore closedby
    const onclose = () => {
      box.remove();
      if (!sent) resolve();
    };
    const box = h("dialog", { oncancel, onclose, "aria-label": title },
      h("form.stack", { onsubmit }, h("h2", title), body, h("footer.stack", progress, problem, h("div.row", dismiss, proceed))));
    setSent(false);
    document.body.append(box);
    box.showModal();
    if (!cancel) rest(proceed); // it cannot be opened again, so a stray click must not close it
  });
}

/** Does what Cancel would, so a dialog that is waiting for its answer, or shows a secret, stays. */
export function cancelDialogs() {
  for (const box of document.querySelectorAll("dialog[closedby=closerequest]")) box.close();
}

const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/** The fields of `after` that differ from `before`. */
export const differences = (before, after) => Object.fromEntries(Object.entries(after).filter(([name, value]) => !same(value, before[name])));

/** Throws if someone else has changed, since the form was opened, a field that it is about to change. */
export function refuseConflicts(changes, opened = {}, now = {}) {
  const clashes = Object.keys(changes).filter((name) => !same(opened[name], now[name])).map((name) => WORDS[name] ?? "the " + name);
  if (clashes.length) throw new Error(`Someone else has changed ${clashes.join(" and ")} since you opened this form, so nothing was saved. Cancel, and open it again to see their change.`);
}

/** Returns a function that throws a warning, unless it is the one that the reader has just seen and pressed on. */
export function warnOnce() {
  let seen;
  return (warning) => {
    const isNew = warning && warning !== seen;
    seen = warning;
    if (isNew) throw new Error(warning);
  };
}
