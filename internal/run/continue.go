package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/history"
	"toolgate/internal/session"
	"toolgate/internal/tool"
	"toolgate/toolexec"
)

const (
	unknownResult = "This call was started, but the run was interrupted before it had a result. " +
		"It may have run, wholly or in part, and it was not repeated. Check its effects before you make it again."
	unsavedFiles = "The run was interrupted after this call, and what this round had written to the workspace until then may be lost."
	lostRounds   = "This run was interrupted, and the record of some of its tool calls is lost. Those calls were made, and their effects remain."
)

// resume goes on from where an earlier request left off: within this very run,
// or at a question that the turn before asked the user.
func (l *loop) resume(ctx context.Context, earlier *record) (*ending, error) {
	if earlier == nil {
		return l.takeUserReply(ctx)
	}
	var sent map[sentCall]int
	if earlier.Takeovers > 0 {
		var err error
		if sent, err = l.catchUp(ctx, earlier); err != nil {
			return nil, err
		}
	}
	if earlier.Progress.Session != "" {
		if err := l.restore(ctx, earlier.Progress, sent); err != nil {
			return nil, err
		}
	}
	if earlier.Aborted {
		return nil, control.ErrAborted
	}
	l.journal.onAbort(l.handle.Abort)
	switch {
	case !earlier.Round.IsZero() && len(l.rounds) <= earlier.Progress.Rounds:
		return l.completeRound(ctx, earlier.Round, sent)
	case len(l.rounds) == 0:
		return l.takeUserReply(ctx)
	}
	return endWith(l.checkLimits(ctx)), nil
}

// restore takes the run back into its session, with the rounds that it has completed.
func (l *loop) restore(ctx context.Context, p progress, sent map[sentCall]int) (err error) {
	l.summary.Worked = true
	l.rounds, err = l.turn.Continue(ctx, p.Place)
	if errors.Is(err, session.ErrNotFound) && !l.lasting() {
		l.summary.Worked = false
		return errRepeat // with its session the run is gone, and the request is a new one
	} else if err != nil {
		return err
	}
	l.meter.earlier = p.Spent
	l.counted = p.Counted + max(len(l.rounds)-p.Rounds, 0)
	l.report.notice(p.Notices...)
	if len(l.rounds) < p.Rounds || slices.Contains(p.Notices, lostRounds) {
		l.report.notice(lostRounds)
		l.note = strings.TrimSpace(l.note + " " + lostRounds + " Check what has been done before you do it again.")
	}
	for _, r := range l.rounds {
		l.served = history.View{Upstream: r.Upstream, Model: r.Model}
		l.report.Iterations++
		l.report.addCalls(r.Calls)
		for i, call := range r.Messages[0].Calls() {
			l.resend(call, r.Messages[1+i].Text(), r.Calls, i, sent)
		}
	}
	l.startWork()
	return nil
}

// completeRound goes on with the round that the run was interrupted in. A call
// that started and has no result is not made again; one that never started is made now.
func (l *loop) completeRound(ctx context.Context, stored parcel, sent map[sentCall]int) (*ending, error) {
	r := &round{}
	if err := l.runner.unpack(ctx, stored, r); err != nil {
		return nil, err
	}
	r.calls = r.Assistant.Calls()
	l.findOwnCalls(r)
	l.served = history.View{Upstream: r.Upstream, Model: r.Model}
	if !r.Saved {
		r.remark(unsavedFiles)
	}
	ended := 0
	for at, call := range r.calls {
		if r.Results[at] == nil && slices.Contains(r.Started, at) {
			r.end(at, l.describe(call).Arguments, toolexec.Result{Text: unknownResult, Outcome: string(tool.Failed)})
			l.report.notice("The run was interrupted during a call, which may have run and was not repeated.")
		}
		if r.Results[at] != nil {
			l.resend(call, *r.Results[at], r.Calls, ended, sent)
			ended++
		}
	}
	return l.runRound(ctx, r, &toolexec.Resume{Results: r.resultsSoFar(), NoReply: true})
}

// resend gives the client the events of a call that an earlier request made,
// unless it has had them. What became of the call is the nth of ended.
func (l *loop) resend(made chat.Call, result string, ended []history.Call, n int, sent map[sentCall]int) {
	if n >= len(ended) {
		return
	}
	call, outcome := l.describe(made), tool.Outcome(ended[n].Outcome)
	sendOnce := func(end bool, e Event) {
		if sent[sentCall{call.ID, end}] > 0 {
			sent[sentCall{call.ID, end}]--
		} else {
			_ = l.send(e)
		}
	}
	if outcome != tool.Malformed && outcome != tool.Refused {
		sendOnce(false, &CallStarted{call})
	}
	sendOnce(true, &CallEnded{Call: call, Output: toolexec.Undelimited(result), Outcome: string(outcome), Duration: time.Duration(ended[n].DurationMS) * time.Millisecond})
}

// catchUp gives a revived client the events so far, and returns those of calls,
// which are not to be sent again.
func (r *Run) catchUp(ctx context.Context, rec *record) (sent map[sentCall]int, err error) {
	events, err := r.runner.readLog(ctx, rec.Log, 0)
	if err != nil {
		return nil, err
	}
	sent = map[sentCall]int{}
	for _, e := range events {
		switch e := e.(type) {
		case *Delta:
			r.text.note(e.Delta)
		case *CallStarted:
			sent[sentCall{e.ID, false}]++
		case *CallEnded:
			sent[sentCall{e.ID, true}]++
		}
		if err := r.deliver(e); err != nil {
			return nil, err
		}
	}
	return sent, r.send(&Restarted{})
}

// A sentCall is the start or the end of a call.
type sentCall struct {
	id    string
	ended bool
}
