// The frame around the pages: signing in, navigation, the theme and the pause switch.

import { call, get, token } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { fill, h, icon } from "./dom.js";
import { keysPage } from "./keys.js";
import { memoryPage } from "./memory.js";
import { overviewPage } from "./overview.js";
import { sessionsPage } from "./sessions.js";
import { timelinePage } from "./timeline.js";
import { button, dialog, field, live, refresh } from "./widgets.js";

const app = document.getElementById("app");

const PAGES = {
  overview: ["Overview", overviewPage],
  sessions: ["Sessions", (query, id) => (id ? timelinePage(id) : sessionsPage(query))],
  approvals: ["Approvals", approvalsPage],
  keys: ["Keys", keysPage],
  memory: ["Memory", memoryPage],
};

function route() {
  const [place, query] = location.hash.slice(2).split("?");
  const [name, id = ""] = place.split("/");
  return { name: Object.hasOwn(PAGES, name) ? name : "overview", id: decodeURIComponent(id), query: new URLSearchParams(query) };
}

const brand = () => h("div.brand", h("img", { src: "console/logo.svg", alt: "", width: 28, height: 28 }), "Toolgate");

function signIn(problem) {
  const input = h("input", { id: "token", type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    start();
  };
  fill(app, h("form.card.sign-in.stack", { onsubmit },
    brand(),
    field("Admin token", input, "The admin.token setting, or else the file admin-token in the data folder."),
    problem && h("p.notice.bad", { role: "alert" }, problem),
    h("button.primary", { type: "submit" }, "Sign in")));
  input.focus();
}

function signOut(problem) {
  token.clear();
  document.querySelector("dialog")?.close();
  signIn(problem);
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

const pauseAll = () => dialog({
  title: "Pause everything?",
  body: h("p", "Running model calls and tools stop on every replica. New requests are refused until you resume, also after a restart."),
  confirm: "Pause everything",
  tone: "danger",
  submit: () => call("POST", "pause"),
});

function navigation(status) {
  const current = route().name;
  const waiting = status.approvals_pending;
  document.title = `${waiting ? `(${waiting}) ` : ""}${PAGES[current][0]} · Toolgate`;
  return [
    h("nav", Object.entries(PAGES).map(([name, [label]]) =>
      h("a", { href: "#/" + name, "aria-current": name === current && "page" },
        icon(name), label, name === "approvals" && waiting > 0 && h("span.count", waiting)))),
    h("footer",
      status.paused.all
        ? h("div.paused.stack", h("strong", "Everything is paused"), button(".primary.resume", [icon("play"), "Resume"], () => call("POST", "resume")))
        : button(".pause", [icon("pause"), "Pause everything"], pauseAll),
      button(".quiet", [icon("theme"), "Light or dark"], switchTheme),
      button(".quiet", [icon("leave"), "Sign out"], () => signOut()),
      h("small.muted", status.version)),
  ];
}

function show() {
  const main = app.querySelector("main");
  if (!main) return;
  const { name, id, query } = route();
  fill(main);
  refresh(); // ends the old page's regions, and moves the mark in the navigation
  fill(main, PAGES[name][1](query, id));
  scrollTo(0, 0);
}

function start() {
  const status = live(async () => ({ ...(await get("status")), page: route().name }), navigation);
  fill(app, h("div.shell", h("aside", brand(), status), h("main.stack")));
  show();
}

addEventListener("hashchange", show);
addEventListener("refused", () => token.get() && signOut("That is not the admin token."));
document.addEventListener("visibilitychange", refresh);

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
if (token.get()) start();
else signIn();
