// Regions of a page that keep themselves up to date.

import { fill, h } from "./dom.js";
import { patch } from "./patch.js";

const SLOW = 4000;

/** Makes every live region look again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/**
 * A region that loads its data again every so often, for as long as it is on the
 * page. While that fails or hangs, it says how old the figures that it shows are.
 * `draw` is also told whether this is the first time.
 */
export function live(load, draw, every = 2000) {
  const problem = h("p.notice.bad", { hidden: true, role: "alert" });
  const content = h("div.stack", h("div.loading"));
  const region = h("div.stack.region", problem, content);
  let shown, shownAt, timer, latest = 0;

  function complain(message) {
    const text = message + (shownAt ? ` What is shown is from ${shownAt.toLocaleTimeString()}.` : "");
    if (problem.textContent !== text) fill(problem, text);
    problem.hidden = false;
    content.classList.add("stale");
    if (!shownAt) fill(content);
  }

  async function update() {
    clearTimeout(timer);
    if (latest && !region.isConnected) return removeEventListener("refresh", update);
    const turn = ++latest;
    timer = setTimeout(() => complain("Toolgate is slow to answer."), SLOW);
    try {
      const data = await load();
      if (turn !== latest) return;
      const text = JSON.stringify(data);
      if (text !== shown) patch(content, h("div", [draw(data, !shownAt)]));
      [shown, shownAt, problem.hidden] = [text, new Date(), true];
      content.classList.remove("stale");
    } catch (error) {
      if (turn !== latest) return;
      complain(sentence(error.message));
    }
    clearTimeout(timer);
    timer = setTimeout(update, document.hidden ? Math.max(every, 10000) : every);
  }
  addEventListener("refresh", update);
  update();
  return region;
}

/** The API's messages are clauses. */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
