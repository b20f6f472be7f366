package proxy

import (
	"context"
	"errors"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/session"
	"toolgate/toolexec"
)

// salvageTimeout bounds the saving of a round that was cut short.
const salvageTimeout = 10 * time.Second

const interruptedResult = "The run was stopped before this call had a result. It may have done part of its work."

// A round is one reply of the model that calls the proxy's tools.
type round struct {
	session.Open             // as it is stored, if the turn ends within it
	reply        *chat.Reply // nil for a round that an earlier turn began
	calls        []chat.Call
	ours         []int // indexes into calls
}

func (t *turn) newRound(reply *chat.Reply) *round {
	r := t.openRound(session.Open{Upstream: t.upstream, Model: t.request.Model, Assistant: reply.Message}, reply.Calls)
	r.reply, r.Results = reply, make([]*string, len(reply.Calls))
	return r
}

func (t *turn) openRound(open session.Open, calls []chat.Call) *round {
	r := &round{Open: open, calls: calls}
	for i, call := range calls {
		if t.isOurs(call) {
			r.ours = append(r.ours, i)
		}
	}
	return r
}

// runRound runs the round's calls and saves what came of them. The ending is
// not reached if the model is to be asked again.
func (t *turn) runRound(ctx context.Context, r *round, resume *toolexec.Resume) (ending, error) {
	if err := t.claim(ctx); err != nil {
		return ending{}, err
	}
	t.report.Iterations++
	ours := r.ownCalls()
	done, err := t.exec.Execute(ctx, ours, resume)
	t.record(r, done.Results)
	if err != nil {
		return ending{}, t.salvage(ctx, r, err)
	}
	changed, err := t.conv.Checkpoint(ctx)
	if errors.Is(err, session.ErrNotSaved) {
		r.remark(err.Error())
		t.report.notice("Not all changes to the workspace could be saved.")
	} else if err != nil {
		return ending{}, t.salvage(ctx, r, err)
	}

	if done.Pause != nil {
		return t.askUser(r, done.Pause), nil
	}
	if theirs := r.unanswered(); len(theirs) > 0 {
		r.Kind = session.Client
		return ending{reply: r.reply, calls: theirs, open: &r.Open}, nil
	}
	stuck := t.guard(ctx, r, ours, done.Results, changed)
	if err := t.save(ctx, r); err != nil {
		return ending{}, err
	}
	if stuck != nil {
		return ending{stop: stuck}, nil
	}
	return ending{stop: t.checkLimits(ctx, done.OnlyCode)}, nil
}

// claim makes the turn its session's only writer, ready to run tools.
func (t *turn) claim(ctx context.Context) error {
	if t.exec != nil {
		return nil
	}
	if err := t.conv.Claim(ctx); err != nil {
		return err
	}
	t.bind()
	t.exec = t.tools.Start(toolexec.Options{
		Key:         t.scope.Key,
		User:        t.scope.User,
		Session:     t.conv,
		Events:      t.toolEvent,
		Masker:      t.parts.Masker,
		UserWords:   t.userWords,
		AskOperator: t.askOperator,
		ResultLimit: t.window.resultLimit(),
	})
	return nil
}

func (t *turn) closeTools() {
	if t.exec != nil {
		t.exec.Close()
	}
}

func (t *turn) toolEvent(ctx context.Context, e event.Event) error {
	if _, starts := e.(event.ToolStart); starts {
		t.ranTools.Store(true)
	}
	if t.progress {
		// A client that has gone cancels the turn by itself.
		_ = t.out.Delta(chat.Delta{Reasoning: progressOf(e, t.parts.Masker)})
	}
	return t.parts.Events.Emit(ctx, *t.scope, e)
}

func (t *turn) askOperator(ctx context.Context, tool, arguments, reason string) (bool, error) {
	approval := control.Approval{Key: t.scope.Key, User: t.scope.User, Session: t.scope.Session, Tool: tool, Arguments: arguments, Reason: reason}
	// The gate's own deadline comes first, and it words the denial.
	return t.parts.Control.Ask(ctx, approval, t.profile.Policy.ApprovalTimeout+time.Second)
}

// record adds the results that are new to the round and to the report.
func (t *turn) record(r *round, results []toolexec.Result) {
	for i, result := range results {
		at := r.ours[i]
		if !result.Done || r.Results[at] != nil {
			continue
		}
		call, ms := r.calls[at], result.Duration.Milliseconds()
		arguments, _ := t.parts.Masker.Mask(call.Arguments)
		r.Results[at] = &result.Text
		r.Calls = append(r.Calls, session.Call{Name: call.Name, Arguments: arguments, Verdict: result.Verdict, Reason: result.Reason, Outcome: result.Outcome, DurationMS: ms})
		t.report.ToolCalls = append(t.report.ToolCalls, reportedCall{Name: shorten(call.Name), Outcome: result.Outcome, DurationMS: ms})
	}
}

// save adds a round in which every call has its result to the history.
func (t *turn) save(ctx context.Context, r *round) error {
	messages := []chat.Message{r.Assistant}
	for i, call := range r.calls {
		messages = append(messages, chat.ToolResult(call.ID, *r.Results[i]))
	}
	cost, tokens := t.meter.endRound(messages)
	err := t.conv.SaveRound(ctx, session.Round{Upstream: r.Upstream, Model: r.Model, Messages: messages, Calls: r.Calls, CostUSD: cost.Dollars(), Tokens: tokens})
	if r.Model != t.request.Model {
		messages = chat.Flatten(messages)
	}
	t.rounds = append(t.rounds, messages...)
	return err
}

// salvage saves a round that cause cut short, so that its transcript is whole
// and its changes can be rolled back. It returns cause.
func (t *turn) salvage(ctx context.Context, r *round, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), salvageTimeout)
	defer cancel()
	for i, result := range r.Results {
		if result == nil {
			r.Results[i] = new(interruptedResult)
		}
	}
	_, err := t.conv.Checkpoint(ctx)
	if err := errors.Join(err, t.save(ctx, r)); err != nil {
		t.parts.Log.WarnContext(ctx, "an interrupted round was not saved whole", "request", t.scope.Request, "error", err)
	}
	return cause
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
	for i := len(r.Results) - 1; i >= 0; i-- {
		if result := r.Results[i]; result != nil {
			r.Results[i] = new(*result + "\n\n" + text)
			return
		}
	}
}
