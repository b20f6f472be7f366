// Forms that open over the page.

import { fill, h } from "./dom.js";
import { refresh, sentence } from "./live.js";
import { rest, toast } from "./widgets.js";

const WORDS = {
  name: "the name", expires_at: "the expiry", parent: "the team above it", usd: "the amount", tokens: "the amount", requests: "the amount",
  input_usd_per_mtok: "the input price", output_usd_per_mtok: "the output price",
  cached_input_usd_per_mtok: "the price of cache reads", cache_write_usd_per_mtok: "the price of cache writes",
};

/** Names the field at fault as the form does, not as the API does. */
function inWords({ message, param }) {
  if (!param || !message.startsWith(param + " ")) return sentence(message);
  const budget = param.match(/budgets\[(\d+)\]/);
  const field = budget ? `budget ${Number(budget[1]) + 1}` : WORDS[param] ?? "the " + param.replace(/^labels\./, "label ");
  return sentence(field + message.slice(param.length));
}

/**
 * Resolves to what `submit` returns, or to undefined if dismissed. A failure is
 * shown, and the form stays.
 *
 * Cancel always means that nothing is done. So any waiting belongs in `prepare`,
 * which gets a way to say so and must change nothing. Once `submit` has begun,
 * there is no Cancel, and its outcome is reported even if the dialog is closed by force.
 */
export function dialog({ title, body, confirm, tone = "primary", cancel = "Cancel", prepare, submit = () => true }) {
  return new Promise((resolve) => {
    const problem = h("p.notice.bad", { hidden: true, role: "alert" });
    const progress = h("p.notice.plain", { hidden: true, role: "status" });
    const say = (text) => (fill(progress, text).hidden = !text);
    const proceed = h(`button.${tone}`, { type: "submit" }, confirm);
    const dismiss = h("button", { type: "button", hidden: !cancel, onclick: () => box.close() }, cancel);
    let sent = false;

    async function onsubmit(event) {
      event.preventDefault();
      if (proceed.disabled) return;
      const values = Object.fromEntries(new FormData(event.target));
      proceed.disabled = problem.hidden = true;
      try {
        await prepare?.({ values, say, cancelled: () => !box.open });
        if (!box.open) return;
        sent = dismiss.disabled = true;
        say("Sent, so it can no longer be cancelled. Waiting for the answer…");
        resolve(await submit(values));
        box.close();
      } catch (error) {
        fill(problem, inWords(error)).hidden = false;
        if (sent && !box.open) resolve(toast(inWords(error), "bad"));
        sent = dismiss.disabled = proceed.disabled = false;
        say("");
        problem.scrollIntoView({ block: "nearest" });
        proceed.focus();
      }
      refresh();
    }
    const oncancel = (event) => (sent || !cancel) && event.preventDefault();
    const onclose = () => {
      box.remove();
      if (!sent) resolve();
    };
    const box = h("dialog", { oncancel, onclose, "aria-label": title },
      h("form.stack", { onsubmit }, h("h2", title), body, progress, problem, h("footer.row", dismiss, proceed)));
    document.body.append(box);
    box.showModal();
    if (!cancel) rest(proceed); // it cannot be opened again, so a stray click must not close it
  });
}

const same = (a, b) => JSON.stringify(a ?? null) === JSON.stringify(b ?? null);

/** The fields of `after` that differ from `before`. */
export const differences = (before, after) => Object.fromEntries(Object.entries(after).filter(([name, value]) => !same(value, before[name])));

/** Throws if someone else has changed, since the form was opened, a field that it is about to change. */
export function refuseConflicts(changes, opened = {}, now = {}) {
  const clashes = Object.keys(changes).filter((name) => !same(opened[name], now[name])).map((name) => WORDS[name] ?? "the " + name);
  if (clashes.length) throw new Error(`Someone else has changed ${clashes.join(" and ")} since you opened this form, so nothing was saved. Cancel, and open it again to see their change.`);
}
