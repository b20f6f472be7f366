// Calls that wait for an operator.

import { call, list, path } from "./api.js";
import { showArguments } from "./calls.js";
import { h } from "./dom.js";
import { button, empty, heading, live, toast, when } from "./widgets.js";

export function approvalCard(approval) {
  const decide = (decision, done) => async () => {
    await call("POST", path`approvals/${approval.id}`, { decision });
    toast(`${done} ${approval.tool}.`);
  };
  // Cards move up when one goes, so a click that was aimed at another must not approve this one.
  const approve = button(".primary.approve", "Approve", decide("approve", "Approved"));
  approve.disabled = true;
  setTimeout(() => (approve.disabled = false), 600);
  const session = path`#/sessions/${approval.session}`;
  return h("article.card.call.approval",
    h("header", h("code.tool", approval.tool), h("span.grow", approval.reason), h("small.muted", "asked ", when(approval.created_at))),
    showArguments(approval.arguments),
    h("footer.row",
      h("span.muted.grow", h("a", { href: session }, [approval.key, approval.user].filter(Boolean).join(" / ")), " · denied ", when(approval.expires_at), " unless you decide"),
      button(".deny", "Deny", decide("deny", "Denied")),
      approve));
}

const draw = ({ items }) => items.length
  ? items.map(approvalCard)
  : h("section.card", empty("Nothing is waiting", "Calls that need a decision appear here when a key's policy.approver is operator."));

export const approvalsPage = () => [
  heading("Approvals", "An approval covers exactly the call shown, once."),
  live(() => list("approvals", 100), draw, 1000),
];
