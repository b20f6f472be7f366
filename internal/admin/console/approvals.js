// Calls that wait for an operator.

import { call, may, path } from "./api.js";
import { showArguments } from "./calls.js";
import { h } from "./dom.js";
import { button, empty, heading, liveList, rest, toast, when } from "./widgets.js";

function decision(approval, verdict, label, done) {
  const element = button(verdict === "approve" ? ".primary.approve" : ".deny", label, async () => {
    const { delivered } = await call("POST", path`approvals/${approval.id}`, { decision: verdict });
    if (delivered) toast(`${done} ${approval.tool}.`);
    else toast(`No replica has taken the decision up, so ${approval.tool} has not run so far. The one that asked may have died.`, "bad");
  });
  rest(element);
  return element;
}

/** A card that has moved is a new one, whose buttons rest: a click that was aimed at another must not decide on it. */
export function approvalCard(approval, position) {
  const session = path`#/sessions/${approval.session}`;
  return h("article.card.call.approval", { "data-key": `${approval.id} ${position}` },
    h("header", h("code.tool", approval.tool), h("span.grow", approval.reason), h("small.muted", "asked ", when(approval.created_at))),
    showArguments(approval.arguments),
    h("footer.row.wrap",
      h("span.muted.grow", h("a", { href: session }, [approval.key, approval.user].filter(Boolean).join(" / ")), " · will be denied ", when(approval.expires_at), " unless an admin decides"),
      may("change") && h("div.row", decision(approval, "deny", "Deny", "Denied"), decision(approval, "approve", "Approve", "Approved"))));
}

const draw = (approvals) => approvals.length
  ? approvals.map(approvalCard)
  : h("section.card", empty("Nothing is waiting", "Calls that need a decision appear here when a key's policy.approver is operator."));

export const approvalsPage = () => [
  heading("Approvals", "An approval covers exactly the call shown, once."),
  liveList(() => "approvals", draw, 1000),
];
