// A session's files: what changed, what is there, and rolling back.

import { blob, call, download, get, list, may, path } from "./api.js";
import { dialog } from "./dialog.js";
import { fill, h, icon, reveal } from "./dom.js";
import { plural } from "./format.js";
import { sentence } from "./live.js";
import { badge, button, card, when } from "./widgets.js";

export const CAUSES = {
  start: "At the start",
  upload: "After an upload",
  round: "After a round",
  rollback: "After a rollback",
  idle: "While idle",
  outside: "Changed from outside",
};

// SVG is missing on purpose: it can hold scripts.
const PICTURES = { png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp" };
const [MOST_PICTURES, LARGEST_PICTURE, MOST_FILES] = [12, 8 << 20, 1000];

const fileRoute = (session, checkpoint, file) => path`sessions/${session.uid}/file?checkpoint=${checkpoint}&path=${file.path}`;

const pictureType = (file) => file?.type === "file" && file.size <= LARGEST_PICTURE && PICTURES[file.path.match(/\.(png|jpe?g|gif|webp)$/i)?.[1].toLowerCase()];

function picture(route, file) {
  const image = h("img.picture", { alt: file.path, onload: () => URL.revokeObjectURL(image.src) });
  blob(route, pictureType(file)).then((content) => (image.src = URL.createObjectURL(content)), (error) => (image.alt = sentence(error.message)));
  return image;
}

const downloadButton = (route, file) => file?.type === "file" && button(".download.quiet.small", [icon("download"), "Download"], () => download(route, file.path.split("/").pop()));

function diffLine(line) {
  const kind = { "+": ".added", "-": ".removed", "@": ".hunk" }[line[0]] ?? "";
  return h("div" + kind, line || " ");
}

const verbOf = ({ before, after }) => (!before ? badge("added", "good") : !after ? badge("removed", "bad") : badge("changed", "warn"));

const leftOut = (omitted) => omitted > 0 && h("p.notice.warn", `${plural(omitted, "more path")} changed, which are not listed.`);

function drawChanges(session, checkpoint, { data, omitted }) {
  const pictures = data.filter(({ after }) => pictureType(after)).slice(0, MOST_PICTURES);
  const one = (change) => {
    const { after, diff, no_diff } = change;
    const route = after && fileRoute(session, checkpoint, after);
    const hunks = diff?.slice(Math.max(0, diff.search(/^@@/m))).trimEnd();
    return h("div.card.call",
      h("header", h("code.grow", reveal(change.path)), h("small.muted", after?.type === "file" && plural(after.size, "byte")), downloadButton(route, after), verbOf(change)),
      pictures.includes(change) ? picture(route, after) : hunks ? h("pre.diff", hunks.split("\n").map(diffLine)) : no_diff && h("small.label.why", `No diff: ${no_diff}.`));
  };
  return [data.map(one), leftOut(omitted)];
}

/** Details that load when they are first opened, since reading them is audited. */
function lazy(key, summary, load, open = false) {
  const body = h("div.stack.tight");
  const ontoggle = ({ target }) => {
    if (!target.open || !target.isConnected || body.querySelector(".card, ul")) return;
    fill(body, h("p.muted", "Loading…"));
    load().then((drawn) => fill(body, drawn), (error) => fill(body, h("p.notice.bad", sentence(error.message))));
  };
  return h("details.changes", { "data-key": key, "data-own": true, open, ontoggle }, h("summary", summary), body);
}

/** Whether no checkpoint was taken between two, whose ids count up from c0. */
export const follows = (id, earlier) => Number(id.slice(1)) === Number(earlier.slice(1)) + 1;

/** What a checkpoint changed. It can only be compared with the one kept before it, and says so if others lay between. */
export function changes(session, id) {
  const at = session.checkpoints.findIndex((checkpoint) => checkpoint.id === id);
  if (at < 0) return h("small.muted", `Checkpoint ${id} is no longer kept, so what changed by then cannot be shown.`);
  const earlier = session.checkpoints[at - 1]?.id;
  const shown = earlier ? `all changes since ${earlier}` : "all its files";
  const summary = [
    `${plural(session.checkpoints[at].paths_changed, "path")} changed`,
    !(earlier && follows(id, earlier)) && `. The checkpoint before is no longer kept, so this shows ${shown}`,
  ];
  return lazy(`${earlier} ${id}`, summary, async () => drawChanges(session, id, await get(path`sessions/${session.uid}/checkpoints/${id}`)));
}

export function files(session) {
  const current = session.checkpoints.at(-1)?.id;
  async function load() {
    const { items, more } = await list(path`sessions/${session.uid}/files`, MOST_FILES);
    const shown = items.filter(({ type }) => type === "file");
    const pictures = shown.filter(pictureType).slice(0, MOST_PICTURES);
    const item = (file) => h("li",
      h("div.row", h("code.grow", reveal(file.path)), downloadButton(fileRoute(session, current, file), file)),
      pictures.includes(file) && picture(fileRoute(session, current, file), file));
    return [h("ul.files", shown.map(item)), !shown.length && h("p.muted", "There are none."), more && h("p.notice.warn", `Only the first ${MOST_FILES} paths are listed.`)];
  }
  const wasOpen = Boolean(document.querySelector(".all-files > [open]")); // each checkpoint gets new details
  return current && card("Files", null, h("div.body.all-files", lazy(current, `As of checkpoint ${current}`, load, wasOpen)));
}

/** Resolves to the session's summary once no request is running in it, or once `goOn` says no. */
export async function untilIdle(session, goOn) {
  for (;;) {
    const summary = await get(path`sessions/${session.uid}/summary`);
    if (!summary.live || !goOn()) return summary;
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
}

export async function rollBack(session, id) {
  const route = path`sessions/${session.uid}`;
  const preview = () => get(route + path`/checkpoints/${id}?from=current`);
  const listed = h("div.stack.tight");
  let shown;
  function show(found) {
    shown = JSON.stringify(found);
    const item = (change) => h("li.row", h("code.grow", reveal(change.path)), verbOf(change));
    fill(listed, found.data.length ? h("ul.files", found.data.map(item)) : h("p.muted", "No file differs from it."), leftOut(found.omitted));
  }
  show(await preview());

  async function prepare({ say, cancelled }) {
    await untilIdle(session, () => {
      say("Waiting for the running request to end. If you cancel, nothing is rolled back.");
      return !cancelled();
    });
    const now = !cancelled() && (await preview());
    if (!now || JSON.stringify(now) === shown) return;
    show(now);
    throw new Error("Files have changed since you opened this, so nothing was done yet. Look at the list again, and confirm.");
  }
  const rewind = await dialog({
    title: "Roll the workspace back?",
    body: [h("p", "Its files go back to checkpoint ", h("code", id), ", as listed here. The conversation stays, and so do the later checkpoints, so this can be undone."), listed],
    confirm: "Roll back",
    prepare,
    submit: () => call("POST", route + "/rollback", { checkpoint: id }),
    done: ({ changed }) => (changed?.length ? `Rolled back ${plural(changed.length, "path")}.` : "No file was changed."),
  });
  if (!rewind?.refused && !rewind?.notice) return;
  await dialog({
    title: "Rolled back, with exceptions",
    body: [
      rewind.notice && h("p", rewind.notice),
      rewind.refused && [h("p", "Someone else has changed these, so they were left alone:"), h("ul.files", rewind.refused.map((name) => h("li", h("code", reveal(name)))))],
    ],
    confirm: "Close",
    cancel: null,
  });
}

/** `rounds` has the number of the round that made each checkpoint. */
export function checkpoints(session, rounds) {
  const item = ({ id, cause, created_at }, i) => h("li.row", { "data-key": id },
    h("div.grow", rounds.has(id) ? `After round ${rounds.get(id)}` : CAUSES[cause] ?? cause, h("small.muted", h("code", id), " · ", when(created_at))),
    i === 0 ? badge("current", "good") : may("change") && button(".small.rollback", [icon("undo"), "Roll back"], () => rollBack(session, id)));
  return card("Checkpoints", null, h("ul.checkpoints", session.checkpoints.toReversed().map(item)));
}
