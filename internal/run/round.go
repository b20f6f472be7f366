package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/session"
	"toolgate/internal/tool"
	"toolgate/toolexec"
)

// salvageTimeout bounds the saving of a round that was cut short.
const salvageTimeout = 10 * time.Second

const interruptedResult = "The run was stopped before this call had a result. It may have done part of its work."

// A round is one reply of the model that calls the proxy's tools. Its exported
// fields are what the run's record keeps of it until it is complete.
type round struct {
	history.Open
	Started []int `json:"started,omitempty"` // indexes into calls
	Saved   bool  `json:"saved,omitempty"`   // a checkpoint has all that its calls wrote

	reply    *chat.Reply // nil for a round that an earlier request began
	calls    []chat.Call
	ours     []int // indexes into calls
	reported int   // how many of Open.Calls an earlier turn has reported
}

func (l *loop) newRound(reply *chat.Reply) *round {
	r := &round{reply: reply, calls: reply.Calls}
	r.Upstream, r.Model, r.Assistant, r.Results = l.served.Upstream, l.served.Model, reply.Message, make([]*string, len(reply.Calls))
	l.findOwnCalls(r)
	return r
}

func (l *loop) findOwnCalls(r *round) {
	for i, call := range r.calls {
		if l.isOurs(call) {
			r.ours = append(r.ours, i)
		}
	}
}

// runRound makes the round's calls and saves what came of them. It returns no
// ending if the model is to be asked again.
func (l *loop) runRound(ctx context.Context, r *round, resume *toolexec.Resume) (*ending, error) {
	l.report.Iterations++
	l.work.round = r
	ours := r.ownCalls()
	done, err := l.work.executor.Execute(ctx, ours, resume)
	var changed bool
	if err == nil {
		changed, err = l.checkpoint(ctx, r)
	}
	if err != nil {
		l.salvage(ctx, r, done.Results)
		return nil, err
	}
	l.report.addCalls(r.Calls[r.reported:])
	_ = l.send(&RoundEnded{l.outputs(ctx)})

	if done.Pause != nil {
		return l.askUser(r, done.Pause), nil
	}
	if theirs := r.unanswered(); len(theirs) > 0 {
		r.Kind = history.Client
		return &ending{reply: r.reply, calls: theirs, open: &r.Open}, nil
	}
	stop := l.guard(ctx, r, ours, done.Results, changed)
	if err := l.save(ctx, r, false); err != nil {
		l.keepOpen(ctx, r)
		return nil, err
	}
	if !done.OnlyCode {
		l.counted++
	}
	l.noteProgress()
	if stop == nil {
		stop = l.checkLimits(ctx)
	}
	return endWith(stop), nil
}

func endWith(stop *Stop) *ending {
	if stop == nil {
		return nil
	}
	return &ending{stop: stop}
}

func (l *loop) checkpoint(ctx context.Context, r *round) (changed bool, err error) {
	changed, err = l.turn.Checkpoint(ctx)
	r.Saved = err == nil
	if len(r.unanswered()) < len(r.calls) { // or else there is no result to carry it yet
		if notice := l.turn.TakeNotice(); notice != "" {
			r.remark(notice)
		}
	}
	if errors.Is(err, session.ErrNotSaved) {
		r.remark(err.Error())
		l.report.notice("Not all changes to the workspace could be saved.")
		return changed, nil
	}
	return changed, err
}

// endCall gives the call at an index its result, and tells the client.
func (l *loop) endCall(r *round, at int, result toolexec.Result) {
	call := l.describe(r.calls[at])
	r.end(at, call.Arguments, result)
	l.keepPictures(r, at, result.Images)
	_ = l.send(&CallEnded{Call: call, Output: toolexec.Undelimited(result.Text), Outcome: result.Outcome, ExitStatus: result.ExitStatus, Duration: result.Duration, Images: result.Images})
}

func (l *loop) describe(call chat.Call) Call {
	arguments, _ := l.runner.Masker.Mask(call.Arguments)
	return Call{ID: call.ID, Name: call.Name, Arguments: arguments, Session: l.turn.ID(), UID: l.turn.UID()}
}

// save adds a round in which every call has its result to the turn.
func (l *loop) save(ctx context.Context, r *round, interrupted bool) error {
	messages := []chat.Message{r.Assistant}
	for i, call := range r.calls {
		messages = append(messages, r.ResultMessage(i, call.ID))
	}
	used := l.meter.endRound(messages, len(r.Pictures) > 0)
	complete := history.Round{
		Upstream: r.Upstream, Model: r.Model, Messages: messages,
		Calls: r.Calls, CostUSD: used.Cost.Dollars(), Tokens: used.Tokens(), Interrupted: interrupted,
	}
	if err := l.turn.SaveRound(ctx, complete); err != nil || interrupted {
		return err
	}
	l.rounds = append(l.rounds, complete)
	return nil
}

// salvage saves a round that was cut short. The record keeps it open, for a
// repeat to complete. The turn gets it closed, so that the transcript is whole
// and its changes can be rolled back even if no repeat comes.
func (l *loop) salvage(ctx context.Context, r *round, results []toolexec.Result) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), salvageTimeout)
	defer cancel()
	_, err := l.turn.Checkpoint(ctx)
	r.Saved = err == nil
	l.keepOpen(ctx, r)

	for i, result := range results {
		if at := r.ours[i]; result.Done && r.Results[at] == nil {
			r.end(at, l.describe(r.calls[at]).Arguments, result)
		}
	}
	l.report.addCalls(r.Calls[r.reported:])
	for i, result := range r.Results {
		if result == nil {
			r.Results[i] = new(interruptedResult)
		}
	}
	if err := errors.Join(err, l.save(ctx, r, true)); err != nil {
		l.runner.Log.WarnContext(ctx, "an interrupted round was not saved whole", "request", l.scope.Request, "error", err)
	}
}

// keepOpen brings the record up to date with the round's results. If that
// fails, the record knows less, and a repeat says of more calls that they may have run.
func (l *loop) keepOpen(ctx context.Context, r *round) {
	_ = l.journal.commit(context.WithoutCancel(ctx), r)
}

// start marks a call as started, unless commit fails.
func (r *round) start(at int, commit func() error) error {
	r.Started, r.Saved = append(r.Started, at), false
	err := commit()
	if err != nil {
		r.Started = r.Started[:len(r.Started)-1]
	}
	return err
}

// end keeps a call's result. Calls stay in the model's order, whichever ends first.
func (r *round) end(at int, arguments string, result toolexec.Result) {
	before := 0
	for _, text := range r.Results[:at] {
		if text != nil {
			before++
		}
	}
	r.Results[at] = &result.Text
	r.Calls = slices.Insert(r.Calls, min(before, len(r.Calls)), history.Call{
		Name: r.calls[at].Name, Arguments: arguments, Verdict: result.Verdict, Reason: result.Reason,
		Outcome: result.Outcome, DurationMS: result.Duration.Milliseconds(),
	})
}

// resultsSoFar is for an executor that goes on with the round.
func (r *round) resultsSoFar() []toolexec.Result {
	results := make([]toolexec.Result, len(r.ours))
	for i, at := range r.ours {
		if text := r.Results[at]; text != nil {
			results[i] = toolexec.Result{Done: true, Text: *text, Outcome: string(tool.OK)}
		}
	}
	return results
}

func (r *round) ownCalls() []chat.Call {
	calls := make([]chat.Call, len(r.ours))
	for i, at := range r.ours {
		calls[i] = r.calls[at]
	}
	return calls
}

func (r *round) unanswered() (calls []chat.Call) {
	for i, result := range r.Results {
		if result == nil {
			calls = append(calls, r.calls[i])
		}
	}
	return calls
}

// remark tells the model something at the end of the round's last result.
func (r *round) remark(text string) {
	for i, result := range slices.Backward(r.Results) {
		if result != nil {
			r.Results[i] = new(*result + "\n\n" + text)
			return
		}
	}
}
