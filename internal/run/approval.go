package run

import (
	"context"
	"crypto/rand"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/toolexec"
)

// askUser ends the turn within a round, with a question that the user's next message answers.
func (l *loop) askUser(r *round, pause *toolexec.Pause) *ending {
	r.Index = r.ours[pause.Index]
	if pause.Question {
		r.Kind, r.Code = history.Question, ""
		return &ending{reply: r.reply, stop: &Stop{Reason: StoppedForQuestion, Why: pause.Text}, open: &r.Open}
	}
	// The model's own words could forge this question and hide the real one. So they
	// are left out, or if they have been streamed, only the real one's code counts.
	r.Kind, r.Code, r.CodeOnly = history.Approval, newCode(), l.req.Voice.Hides(l.text.String())
	call := l.describe(r.calls[r.Index])
	call.Arguments = pause.Arguments
	return &ending{stop: &Stop{Reason: StoppedForApproval, Why: pause.Text, Call: call, Code: r.Code}, open: &r.Open}
}

// newCode returns a code that is short enough to type. It need not be secret:
// only a user's message can carry it, and only for the call that it was made for.
func newCode() string { return rand.Text()[:8] }

// takeUserReply completes the round in which the previous turn asked the user something, if it did.
func (l *loop) takeUserReply(ctx context.Context) (*ending, error) {
	open, reply := l.turn.Thread().Waiting()
	if open == nil || l.tools.Empty() {
		return nil, nil
	}
	r := &round{Open: *open, calls: open.Assistant.Calls(), reported: len(open.Calls)}
	l.findOwnCalls(r)
	if !slices.Contains(r.ours, r.Index) {
		return nil, chat.Invalid("tools", "the call that waits for a reply is to %q, which this request claims as its own tool", r.calls[r.Index].Name)
	}

	// Nothing runs, and no approval is used up, for a request that may not go on.
	if err := l.meter.admit(ctx); err != nil {
		return nil, err
	}
	if err := l.claim(ctx); err != nil {
		return nil, err
	}
	resume := toolexec.Resume{Answer: reply.Text()}
	if open.Kind == history.Approval {
		// Any reply uses the code up, so that a denied call cannot be approved later.
		unused, err := l.turn.Spend(ctx, open.Code)
		if err != nil {
			return nil, err
		}
		resume = decide(open, l.req.Voice.Consent(reply), reply, unused)
	}
	resume.Results, resume.Index = r.resultsSoFar(), slices.Index(r.ours, r.Index)
	return l.runRound(ctx, r, &resume)
}

// decide says what a reply means for the call that was asked about.
func decide(asked *history.Open, said Consent, reply chat.Message, unused bool) toolexec.Resume {
	current := said.Code == asked.Code || said.Code == "" && !asked.CodeOnly
	switch {
	case said.Verb == Approve && current && unused:
		return toolexec.Resume{Approved: true}
	case said.Verb == Approve && (current || said.Code == "" || said.Earlier):
		return toolexec.Resume{NoReply: true} // the user meant well, so the gate asks again
	case said.Verb == Deny:
		return toolexec.Resume{}
	}
	return toolexec.Resume{Answer: reply.Text()}
}
