package proxy

import (
	"context"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/session"
	"toolgate/toolexec"
)

// askUser ends the turn within a round, with a question that the user's next message answers.
func (t *turn) askUser(r *round, pause *toolexec.Pause) ending {
	r.Index = r.ours[pause.Index]
	if pause.Question {
		r.Kind, r.Code = session.Question, ""
		return ending{reply: r.reply, stop: &stop{reason: "question", text: pause.Text}, open: &r.Open}
	}
	// The model's own words could forge this question and hide the real one. So they
	// are left out, or if they have been streamed, only the real one's code counts.
	r.Kind, r.Code, r.CodeOnly = session.Approval, newCode(), canHideWhatFollows(t.shown.String())
	question := approvalQuestion(r.calls[r.Index].Name, pause.Arguments, pause.Text, r.Code)
	return ending{stop: &stop{reason: "approval", text: question}, open: &r.Open}
}

// resume completes the round that the previous turn ended in, if there is one.
func (t *turn) resume(ctx context.Context) (ending, error) {
	open, reply := t.conv.Waiting()
	if open == nil || t.tools.Empty() {
		return ending{}, nil
	}
	r := t.openRound(*open, open.Assistant.Calls())
	r.Results, r.Calls = slices.Clone(r.Results), slices.Clone(r.Calls)
	resume := &toolexec.Resume{Index: slices.Index(r.ours, r.Index), Answer: reply.Text()}
	if resume.Index < 0 {
		return ending{}, chat.Invalid("tools", "the call that waits for a reply is to %q, which this request claims as its own tool", r.calls[r.Index].Name)
	}
	for _, at := range r.ours {
		var result toolexec.Result
		if text := r.Results[at]; text != nil {
			result = toolexec.Result{Done: true, Text: *text}
		}
		resume.Results = append(resume.Results, result)
	}

	// Nothing runs, and no approval is used up, for a request that may not go on.
	if err := t.meter.admit(ctx); err != nil {
		return ending{}, err
	}
	if err := t.claim(ctx); err != nil {
		return ending{}, err
	}
	if open.Kind == session.Approval {
		if err := t.decide(ctx, open, resume); err != nil {
			return ending{}, err
		}
	}
	return t.runRound(ctx, r, resume)
}

// decide reads the user's reply, in resume.Answer, to an approval question.
func (t *turn) decide(ctx context.Context, asked *session.Open, resume *toolexec.Resume) error {
	said := readConsent(resume.Answer)
	current := said.code == asked.Code || said.code == "" && !asked.CodeOnly

	// Any reply uses the code up, so that a denied call cannot be approved later.
	unused, err := t.conv.Spend(ctx, asked.Code)
	switch {
	case err != nil:
		return err
	case said.verb == "approve" && current && unused:
		resume.Approved, resume.Answer = true, ""
	case said.verb == "approve" && (current || said.code == "" || t.wasAsked(said.code)):
		resume.Index, resume.Answer = -1, "" // undecided, so the gate asks again
	case said.verb == "deny":
		resume.Answer = ""
	}
	return nil
}

// wasAsked reports whether an earlier question of the conversation gave out code.
func (t *turn) wasAsked(code string) bool {
	return slices.ContainsFunc(t.request.Messages, func(m chat.Message) bool {
		return m.Role == "assistant" && strings.Contains(m.Text(), "`approve "+code+"`")
	})
}
