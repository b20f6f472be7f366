// The parts that several pages share.

import { fill, h } from "./dom.js";
import { ago } from "./format.js";

export const heading = (title, subtitle, ...actions) =>
  h("header.heading", h("div", h("h1", title), h("p.muted", subtitle)), h("div.row", actions));

export const card = (title, action, ...body) => h("section.card", h("header", h("h2", title), action), body);

export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);

export const empty = (title, hint) => h("div.empty", h("strong", title), h("p.muted", hint));

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small.muted", hint));

export const table = (columns, rows) => h("div.scroll", h("table", h("thead", h("tr", columns)), h("tbody", rows)));

export const when = (time) => h("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = ago(time.dateTime);
}, 5000);

export function toast(text, tone = "good") {
  const note = h(`div.toast.${tone}`, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 8000 : 3500);
}

/** Makes every live region look again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** A button that is disabled while its action runs, and reports the action's failure. */
export function button(style, label, action) {
  const element = h("button" + style, { type: "button" }, label);
  element.addEventListener("click", async () => {
    element.disabled = true;
    try {
      await action();
    } catch (error) {
      toast(error.message, "bad");
    }
    element.disabled = false;
    refresh();
  });
  return element;
}

/**
 * A region that loads its data again every so often, for as long as it is on
 * the page, and is drawn again only when the data has changed.
 */
export function live(load, draw, every = 2000) {
  const problem = h("p.notice.bad", { hidden: true });
  const content = h("div.stack", h("div.loading"));
  const region = h("div.stack", problem, content);
  let shown, timer, latest = 0;

  async function update() {
    clearTimeout(timer);
    if (latest && !region.isConnected) return removeEventListener("refresh", update);
    const turn = ++latest;
    try {
      const data = await load();
      if (turn !== latest) return;
      const text = JSON.stringify(data);
      if (text !== shown) fill(content, draw(data));
      shown = text;
      problem.hidden = true;
    } catch (error) {
      if (turn !== latest) return;
      if (!shown) fill(content);
      fill(problem, error.message).hidden = false;
    }
    timer = setTimeout(update, document.hidden ? Math.max(every, 10000) : every);
  }
  addEventListener("refresh", update);
  update();
  return region;
}

/** A search box that refreshes the page's regions once typing pauses. */
export function search(placeholder, value) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, 200);
  };
  return h("input.search", { type: "search", placeholder, "aria-label": placeholder, value, oninput });
}

/**
 * Opens a form over the page. It resolves to what `submit` returns, or to
 * undefined if dismissed. A failure of `submit` is shown, and the form stays.
 */
export function dialog({ title, body, confirm, tone = "primary", cancel = "Cancel", submit = () => true }) {
  return new Promise((resolve) => {
    const problem = h("p.notice.bad", { hidden: true, role: "alert" });
    const proceed = h(`button.${tone}`, { type: "submit" }, confirm);
    let result;
    const onsubmit = async (event) => {
      event.preventDefault();
      proceed.disabled = true;
      try {
        result = await submit(Object.fromEntries(new FormData(event.target)));
        box.close();
      } catch (error) {
        fill(problem, error.message).hidden = false;
      }
      proceed.disabled = false;
    };
    const onclose = () => {
      box.remove();
      resolve(result);
    };
    const dismiss = cancel && h("button", { type: "button", onclick: () => box.close() }, cancel);
    const box = h("dialog", { onclose, "aria-label": title }, h("form.stack", { onsubmit }, h("h2", title), body, problem, h("footer.row", dismiss, proceed)));
    document.body.append(box);
    box.showModal();
  });
}
