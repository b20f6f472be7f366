// One session, round by round.

import { call, get, list, path } from "./api.js";
import { approvalCard } from "./approvals.js";
import { showArguments, showResult, textOf } from "./calls.js";
import { fill, h, icon, reveal } from "./dom.js";
import { count, milliseconds, plural, usd } from "./format.js";
import { stateBadge } from "./sessions.js";
import { badge, button, card, dialog, heading, live, toast, when } from "./widgets.js";

const TONES = { ok: "good", error: "bad", denied: "bad", invalid: "warn", timeout: "warn" };

const CAUSES = {
  start: "At the start",
  upload: "After an upload",
  round: "After a round",
  rollback: "After a rollback",
  idle: "While idle",
  outside: "Changed from outside",
};

const entry = (kind, label, details, ...body) =>
  h(`li.${kind}`, h("div.byline", h("strong", label), h("span.muted", details)), h("div.stack.tight", body));

function said(message) {
  const text = h("div.speech", textOf(message));
  if (message.role === "user") return entry("user", "User", null, text);
  return entry("earlier", h("span", String(message.role)), null, h("details", h("summary.muted", plural(textOf(message).length, "character")), text));
}

function toolCall(made, result) {
  return h("div.card.call",
    h("header",
      h("code.tool", made.name),
      made.verdict === "ask" && badge("needed approval", "warn"),
      h("span.muted.grow", made.reason),
      made.outcome && [made.verdict !== "deny" && h("small.muted", milliseconds(made.duration_ms)), badge(made.outcome, TONES[made.outcome])]),
    showArguments(made.arguments),
    showResult(result));
}

function diffLine(line) {
  const kind = { "+": ".added", "-": ".removed", "@": ".hunk" }[line[0]] ?? "";
  return h("div" + kind, line || " ");
}

function fileChange({ path: name, before, after, diff }) {
  const [verb, tone] = !before ? ["added", "good"] : !after ? ["removed", "bad"] : ["changed", "warn"];
  const hunks = diff?.slice(Math.max(0, diff.search(/^@@/m))).trimEnd();
  return h("div.card.call",
    h("header", h("code.grow", reveal(name)), h("small.muted", after?.type === "file" && plural(after.size, "byte")), badge(verb, tone)),
    hunks && h("pre.diff", hunks.split("\n").map(diffLine)));
}

/** The files that a checkpoint changed. Reading them is audited, so they load when opened. */
function changes(session, id) {
  const total = session.checkpoints.find((checkpoint) => checkpoint.id === id)?.paths_changed;
  if (total === undefined) return null;
  const files = h("div.stack.tight");
  const load = () => get(path`sessions/${session.uid}/checkpoints/${id}`).then(
    ({ data }) => fill(files, data.map(fileChange)),
    (error) => fill(files, h("p.notice.bad", error.message)));
  const details = h("details.changes", h("summary", `${plural(total, "path")} changed`), files);
  details.addEventListener("toggle", load, { once: true });
  return details;
}

function bill({ model, tokens, cost_usd }) {
  return [model, tokens && `${count(tokens.input)} in, ${count(tokens.output)} out`, cost_usd && usd(cost_usd)].filter(Boolean).join(" · ");
}

function round(session, step, number) {
  const [request, ...rest] = step.messages ?? [];
  const results = rest.filter((message) => message.role === "tool");
  return entry("round", `Round ${number}`, bill(step),
    textOf(request) && h("div.prose", textOf(request)),
    step.calls.map((made, i) => toolCall(made, results[i])),
    changes(session, step.checkpoint));
}

/** Returns a function that draws the steps, and keeps those that it drew before as they are. */
function stepDrawer() {
  const drawn = new Map();
  return (session) => {
    let rounds = 0;
    return (session.steps ?? []).map((step) => {
      if (step.calls?.length) rounds++;
      const id = JSON.stringify(step);
      if (!drawn.has(id)) {
        drawn.set(id, [
          step.prompt?.map(said),
          step.calls?.length ? round(session, step, rounds) : step.checkpoint && entry("earlier", "Workspace", null, changes(session, step.checkpoint)),
          step.answer && entry("answer", "Answer", when(step.at), h("div.speech", textOf(step.answer))),
        ]);
      }
      return drawn.get(id);
    });
  };
}

async function rollBack(session, checkpoint) {
  const rewind = await dialog({
    title: "Roll the workspace back?",
    body: h("p", "Its files go back to checkpoint ", h("code", checkpoint.id), ". The conversation stays, and so do the later checkpoints, so this can be undone."),
    confirm: "Roll back",
    submit: () => call("POST", path`sessions/${session.uid}/rollback`, { checkpoint: checkpoint.id }),
  });
  if (!rewind) return;
  toast(`Rolled back ${plural(rewind.changed?.length ?? 0, "path")}.`);
  if (rewind.refused) toast(`Left alone, as someone else changed them: ${rewind.refused.join(", ")}`, "bad");
}

function checkpoints(session) {
  const item = (checkpoint, i) => h("li.row",
    h("div.grow", CAUSES[checkpoint.cause] ?? checkpoint.cause, h("small.muted", h("code", checkpoint.id), " · ", when(checkpoint.created_at))),
    i === 0 ? badge("current", "good") : button(".small.rollback", [icon("undo"), "Roll back"], () => rollBack(session, checkpoint)));
  return card("Checkpoints", null, h("ul.checkpoints", session.checkpoints.toReversed().map(item)));
}

function facts(session) {
  const rows = [
    ["Key", h("a", { href: path`#/sessions?key=${session.key}` }, session.key)],
    ["User", session.user],
    ["Model", session.model],
    ["Cost", usd(session.cost_usd)],
    ["Rounds", count(session.rounds)],
    ["Tool calls", count(session.tool_calls)],
    ["Started", when(session.created_at)],
    ["Forked from", session.forked_from && h("a", { href: path`#/sessions/${session.forked_from}` }, session.forked_from)],
  ];
  return card("Session", stateBadge(session), h("dl.body", rows.map(([name, value]) => value && [h("dt.muted", name), h("dd.clip", value)])));
}

async function abort(session) {
  await call("POST", path`sessions/${session.uid}/abort`);
  toast("Aborted. The model call and the tool are being stopped.");
}

export function timelinePage(id) {
  const drawSteps = stepDrawer();
  let seen, transcript;

  // Each reading of a transcript is audited, so it is read only when its summary has changed.
  async function load() {
    const [summary, approvals] = await Promise.all([get(path`sessions/${id}/summary`), list("approvals")]);
    if (JSON.stringify(summary) !== seen) transcript = await get(path`sessions/${summary.uid}`);
    seen = JSON.stringify(summary);
    const waiting = approvals.items.filter((approval) => approval.session === summary.uid);
    return { session: { ...transcript, messages: null }, waiting };
  }

  const draw = ({ session, waiting }) => [
    heading(session.title || session.id, [h("a", { href: "#/sessions" }, "Sessions"), " / ", h("code", session.id)],
      session.live && button(".danger.abort", "Abort", () => abort(session))),
    session.steps_omitted && h("p.notice.warn", `${plural(session.steps_omitted, "step")} of this long session are left out.`),
    h("div.split",
      h("ol.timeline", drawSteps(session), waiting.map((approval) => entry("round", "Waiting for you", null, approvalCard(approval)))),
      h("div.side.stack", facts(session), checkpoints(session))),
  ];
  return live(load, draw);
}
