// One session, round by round.

import { call, get, list, may, path } from "./api.js";
import { approvalCard } from "./approvals.js";
import { showArguments, showResult, textOf } from "./calls.js";
import { h, icon } from "./dom.js";
import { count, milliseconds, plural, sum, usd } from "./format.js";
import { live, sentence } from "./live.js";
import { sessionCost, stateBadge } from "./sessions.js";
import { badge, button, card, heading, toast, when } from "./widgets.js";
import { CAUSES, changes, checkpoints, files, follows, rollBack, untilIdle } from "./workspace.js";

const TONES = { ok: "good", error: "bad", denied: "bad", invalid: "warn", timeout: "warn" };

const entry = (kind, label, details, ...body) =>
  h(`li.${kind}`, h("div.byline", h("strong", label), h("span.muted", details)), h("div.stack.tight", body));

function said(message) {
  const text = h("div.speech", textOf(message));
  if (message.role === "user") return entry("user", "User", null, text);
  return entry("earlier", String(message.role), null, h("details", h("summary.muted", plural(textOf(message).length, "character")), text));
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

function bill({ model, tokens, cost_usd }) {
  return [model, tokens && `${count(tokens.input)} in, ${count(tokens.output)} out`, cost_usd && usd(cost_usd)].filter(Boolean).join(" · ");
}

/** Numbers the rounds, and finds the checkpoint that each has made. A step also names one that came before it, such as an upload's. */
function withRounds(session) {
  const causes = new Map(session.checkpoints.map(({ id, cause }) => [id, cause]));
  let rounds = 0;
  return session.steps.map((step) => {
    const number = step.calls?.length ? ++rounds : 0;
    const own = number && step.checkpoint && (causes.get(step.checkpoint) ?? "round") === "round";
    return { ...step, number, checkpoint: own ? step.checkpoint : null };
  });
}

function drawStep(session, step) {
  const [request, ...rest] = step.messages ?? [];
  const results = rest.filter((message) => message.role === "tool");
  return [
    step.prompt?.map(said),
    step.number > 0 && entry("round", `Round ${step.number}`, bill(step),
      textOf(request) && h("div.prose", textOf(request)),
      step.calls.map((made, i) => toolCall(made, results[i])),
      step.checkpoint && changes(session, step.checkpoint)),
    step.answer && entry("answer", "Answer", when(step.at), h("div.speech", textOf(step.answer))),
  ];
}

/** A change to the files that no round made. */
function drawCheckpoint(session, { id, cause, created_at }, earlier) {
  // Going back from any but the latest, or past one that is no longer kept, would undo more than the rollback.
  const undoable = cause === "rollback" && id === session.checkpoints.at(-1).id && follows(id, earlier.id);
  const undo = undoable && may("change") && button(".small.undo", [icon("undo"), "Undo"], () => rollBack(session, earlier.id));
  return entry("workspace", { rollback: "Rolled back", upload: "Upload" }[cause] ?? CAUSES[cause] ?? cause, when(created_at), changes(session, id), undo && h("div.row", undo));
}

function drawPast(session, steps) {
  const others = session.checkpoints.map((checkpoint, i) => ({ checkpoint, earlier: session.checkpoints[i - 1] }))
    .filter(({ checkpoint, earlier }) => earlier && !steps.some((step) => step.checkpoint === checkpoint.id));
  return [
    ...steps.map((step) => [step.at, drawStep(session, step)]),
    ...others.map(({ checkpoint, earlier }) => [checkpoint.created_at, drawCheckpoint(session, checkpoint, earlier)]),
  ].sort(([a], [b]) => new Date(a) - new Date(b)).map(([, drawn]) => drawn);
}

/** What the latest request has said and begun that no step holds yet. */
function drawPresent({ pending, steps, live: working, failure, unfinished }, waiting) {
  const calls = pending?.calls ?? [];
  const running = (made) => h("div.card.call.running", h("header", h("code.tool", made.name), h("span.grow"), badge("running", "live")), showArguments(made.arguments));
  return [
    pending?.prompt && !steps.some((step) => step.request === pending.request) && entry("user", "User", null, h("div.speech", pending.prompt)),
    calls.length > 0 && entry("round", "Now", null, calls.map(running)),
    waiting.map((approval, i) => entry("round", "Waiting for an admin", null, approvalCard(approval, i))),
    working && !calls.length && !waiting.length && entry("earlier", "Waiting for the model"),
    failure && !working && entry("earlier", "Failed", null, h("p.notice.bad.failure", sentence(failure))),
    unfinished && !failure && entry("earlier", "Unfinished", null, h("p.notice.warn", "The last request ended without an answer: its client left, or its replica died.")),
  ];
}

function facts(session) {
  // A round is a step only once it is over, so until then its cost would pass for an answer's.
  const whole = !session.steps_omitted && !session.live;
  const inRounds = whole ? sum(session.steps, "cost_usd") : 0;
  const rounds = session.steps.filter((step) => step.calls?.length);
  const counted = (all, own) => (whole && session.forked_from && all > own ? `${count(own)}, and ${count(all - own)} inherited` : count(all));
  const rows = [
    ["Key", h("a", { href: path`#/keys/${session.key}` }, session.key)],
    ["User", session.user_name || session.user],
    ["Model", session.model],
    ["Cost", sessionCost(session)],
    ["– of rounds", inRounds > 0 && usd(inRounds)],
    ["– of answers", inRounds > 0 && h("span", { title: "The model's last words in each turn, and calls that were cut short" }, usd(Math.max(0, session.billed_usd - inRounds)))],
    ["Rounds", counted(session.rounds, rounds.length)],
    ["Tool calls", counted(session.tool_calls, rounds.flatMap((step) => step.calls).length)],
    ["Started", when(session.created_at)],
    ["Forked from", session.forked_from && h("a", { href: path`#/sessions/${session.forked_from}` }, session.forked_from)],
  ];
  return card("Session", stateBadge(session), h("dl.body", rows.map(([name, value]) => value && [h("dt.muted", name), h("dd.clip", value)])));
}

const ABORT_PATIENCE = 20000;

/** The order only reaches a replica that is alive, so the message waits for the run to end. */
async function abort(session) {
  const { aborted } = await call("POST", path`sessions/${session.uid}/abort`);
  if (!aborted) return toast("Nothing was aborted: the request had already ended.", "warn");
  const deadline = Date.now() + ABORT_PATIENCE;
  const after = await untilIdle(session, () => Date.now() < deadline);
  if (after.live || after.unfinished) toast("The order is out, but no replica has confirmed it. The one that ran this may have died.", "warn");
  else toast("Aborted.");
}

function draw({ session, waiting }) {
  const steps = withRounds(session);
  return [
    heading(session.title || session.id, [h("a", { href: "#/sessions" }, "Sessions"), " / ", h("code", session.id)],
      session.live && may("change") && button(".danger.abort", "Abort", () => abort(session))),
    session.steps_omitted && h("p.notice.warn", `${plural(session.steps_omitted, "step")} of this long session are left out.`),
    h("div.split",
      h("ol.timeline", drawPast(session, steps), drawPresent(session, waiting)),
      h("div.side.stack", facts(session), files(session), checkpoints(session, new Map(steps.map((step) => [step.checkpoint, step.number]))))),
  ];
}

export function timelinePage(id) {
  let seen, transcript;

  // Each reading of a transcript is audited, so it is read only when its summary has changed.
  async function load() {
    const [summary, approvals] = await Promise.all([get(path`sessions/${id}/summary`), list("approvals")]);
    if (JSON.stringify(summary) !== seen) transcript = await get(path`sessions/${summary.uid}`);
    seen = JSON.stringify(summary);
    const waiting = approvals.items.filter((approval) => approval.session === summary.uid);
    return { session: { ...transcript, messages: null }, waiting };
  }
  return live(load, draw, 1000);
}
