// The frame around the pages: signing in, navigation, the theme and the pause switch.

import { call, get, may, request, user } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { cancelDialogs, dialog } from "./dialog.js";
import { fill, h, icon } from "./dom.js";
import { keyPage } from "./key.js";
import { keysPage } from "./keys.js";
import { live, refresh, sentence } from "./live.js";
import { memoryPage } from "./memory.js";
import { overviewPage } from "./overview.js";
import { bookmark, place } from "./place.js";
import { pricesPage } from "./prices.js";
import { sessionsPage } from "./sessions.js";
import { spendPage } from "./spend.js";
import { teamPage, teamsPage } from "./teams.js";
import { timelinePage } from "./timeline.js";
import { button, empty, field, heading } from "./widgets.js";

const app = document.getElementById("app");

const PAGES = {
  overview: { label: "Overview", all: overviewPage },
  sessions: { label: "Sessions", all: sessionsPage, one: timelinePage, needs: "look" },
  approvals: { label: "Approvals", all: approvalsPage, needs: "look" },
  spend: { label: "Spend", all: spendPage },
  keys: { label: "Keys", all: keysPage, one: keyPage },
  teams: { label: "Teams", all: teamsPage, one: teamPage },
  prices: { label: "Prices", all: pricesPage },
  memory: { label: "Memory", all: memoryPage, needs: "look" },
};

const MISSING = {
  label: "Not found",
  all: () => [heading("Not found"), h("section.card", empty("There is no such page, or your role may not see it", "Choose one from the menu."))],
};

const allowed = () => new Map(Object.entries(PAGES).filter(([, { needs }]) => !needs || may(needs)));

const current = () => allowed().get(place().page) ?? MISSING;

const brand = () => h("div.brand", h("img", { src: "console/logo.svg", alt: "", width: 28, height: 28 }), "Toolgate");

function signIn(problem) {
  const input = h("input", { id: "token", type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const enter = h("button.primary", { type: "submit" }, "Sign in");
  async function onsubmit(event) {
    event.preventDefault();
    const token = input.value.trim();
    enter.disabled = true;
    try {
      user.set({ ...(await (await request("GET", "whoami", { token, patience: 8000 })).json()), token });
      start();
    } catch (error) {
      signIn(error.status === 401 ? "That is not the admin token, nor one of admin.tokens." : sentence(error.message));
    }
  }
  fill(app, h("form.card.sign-in.stack", { onsubmit },
    brand(),
    field("Admin token", input, "Your own from admin.tokens, the admin.token setting, or else the file admin-token in the data folder."),
    problem && h("p.notice.bad", { role: "alert" }, problem),
    enter));
  input.focus();
}

function signOut(problem) {
  user.clear();
  cancelDialogs();
  signIn(problem);
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

const pauseAll = () => dialog({
  title: "Pause everything?",
  body: h("p", "Running model calls and tools stop on every replica. New requests are refused until you resume, also after a restart."),
  confirm: "Pause everything",
  tone: "danger",
  submit: () => call("POST", "pause"),
  done: () => "Everything is paused.",
});

function pauseSwitch({ paused }) {
  return [
    paused.all && h("div.paused.stack", h("strong", "Everything is paused"),
      may("change") && button(".primary", [icon("play"), "Resume"], () => call("POST", "resume"))),
    !paused.all && may("change") && button(".pause", [icon("pause"), "Pause everything"], pauseAll),
  ];
}

async function loadStatus() {
  const status = await get("status");
  const waiting = may("look") ? status.approvals_pending : 0;
  document.title = `${waiting ? `(${waiting}) ` : ""}${current().label} · Toolgate`;
  for (const count of app.querySelectorAll("nav .count")) fill(count, waiting).hidden = !waiting;
  for (const line of app.querySelectorAll(".version")) fill(line, `Version ${status.version}`);
  // A reload of the settings may have given the token another role.
  if (user.get() && status.actor.role !== user.get().role) {
    user.set({ ...user.get(), ...status.actor });
    start();
  }
  return status;
}

// The bookmarks of the page that a link, Back or Forward leads to. They are taken at once,
// since a scroll of the page before may yet end, and be noted under the new address.
let returningTo;

function show() {
  const main = app.querySelector("main");
  if (!main) return;
  const [{ page, id, query }, { all, one }] = [place(), current()];
  for (const link of app.querySelectorAll("nav a")) link.ariaCurrent = link.hash === "#/" + page ? "page" : null;
  const [focused, scrolled] = [document.activeElement.id, scrollY];
  cancelDialogs();
  fill(main);
  refresh(); // ends the old page's regions
  fill(main, id && one ? one(id) : all(query));
  const same = document.getElementById(focused);
  (same ?? main.querySelector("h1") ?? main).focus({ preventScroll: true });
  const top = (returningTo ?? history.state)?.top ?? (same ? scrolled : 0);
  returningTo = undefined;
  main.style.minHeight = top ? `${top + innerHeight}px` : ""; // what fills it has yet to load
  scrollTo(0, top);
}

/** The menu needs nothing of the server, so it is there whatever else fails. */
function start() {
  const { name, role } = user.get();
  const link = ([page, { label }]) => h("a", { href: "#/" + page }, icon(page), label, page === "approvals" && h("span.count", { hidden: true }));
  fill(app, h("div.shell",
    h("aside", brand(), h("nav", [...allowed()].map(link)),
      h("footer", live(loadStatus, pauseSwitch),
        h("button.quiet", { type: "button", onclick: switchTheme }, icon("theme"), "Light or dark"),
        button(".quiet", [icon("leave"), "Sign out"], () => signOut()),
        h("small.muted.clip", `${name} · ${role}`), h("small.muted.clip.version"))),
    h("main.stack", { tabindex: -1 })));
  show();
}

addEventListener("popstate", () => (returningTo = history.state ?? {}));
addEventListener("hashchange", show);
addEventListener("scrollend", () => bookmark({ top: scrollY }));
addEventListener("refused", () => signOut("Your token is no longer accepted."));
document.addEventListener("visibilitychange", refresh);

history.scrollRestoration = "manual";
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
if (user.get()) start();
else signIn();
