package run

import (
	"context"
	"errors"
	"fmt"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/toolexec"
)

// A Stop is why a run ends before the model is done. It is no failure: the
// client gets an ordinary answer that tells a person what happened.
type Stop struct {
	Reason string // one of the Stopped constants
	// Why is a clause about the cause, the model's question, or why a call needs approval.
	Why string

	Checkpoint string // after an abort: the one that undoes the run's changes, if any
	Call       Call   // the one to approve, exactly as it would run
	Code       string // that approves it
}

// The reasons to stop, as the toolgate field names them.
const (
	StoppedByAbort      = "aborted" // or by a pause
	StoppedByBudget     = "budget"
	StoppedByIterations = "iterations"
	StoppedByToolCalls  = "tool_calls"
	StoppedByLoop       = "loop"
	StoppedByTimeout    = "timeout"
	StoppedForApproval  = "approval"
	StoppedForQuestion  = "question"
)

// enoughCalls closes a run at the request's own MaxCalls. The client has asked for that, so it is told of no stop.
var enoughCalls = &Stop{}

var errOutOfTime = errors.New("the request took longer than request_timeout")

// stopFor returns the stop that an error of the loop stands for, or nil for a real failure.
func (l *loop) stopFor(ctx context.Context, err error) *Stop {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	exhausted, isExhausted := errors.AsType[*budgets.ExhaustedError](err)
	switch {
	case errors.Is(err, control.ErrAborted), errors.Is(err, control.ErrPaused):
		l.journal.noteAborted()
		stop := &Stop{Reason: StoppedByAbort, Why: err.Error(), Checkpoint: l.turn.StartCheckpoint()}
		l.emit(ctx, event.SessionAbort{Reason: stop.Why, Checkpoint: stop.Checkpoint})
		return stop
	case errors.Is(err, errOutOfTime):
		return &Stop{Reason: StoppedByTimeout, Why: fmt.Sprintf("the request reached its time limit of %s (request_timeout)", l.req.Key.Profile.Limits.RequestTimeout)}
	case isExhausted:
		l.emit(ctx, event.CostLimitHit{Detail: exhausted.Error()})
		if l.work != nil {
			return &Stop{Reason: StoppedByBudget, Why: exhausted.Error()}
		}
	}
	return nil
}

// checkLimits returns a stop for the limit on money. At those on rounds and
// calls, it leaves the model one round to sum up.
func (l *loop) checkLimits(ctx context.Context) *Stop {
	switch totals, limits := l.turn.Totals(), l.req.Key.Profile.Limits; {
	case totals.CostUSD >= limits.SessionUSD:
		why := fmt.Sprintf("this conversation has cost $%.4f, and its limit is $%g (session_usd)", totals.CostUSD, limits.SessionUSD)
		l.emit(ctx, event.CostLimitHit{Detail: why})
		return &Stop{Reason: StoppedByBudget, Why: why}
	case totals.ToolCalls >= limits.SessionToolCalls:
		l.emit(ctx, event.IterationCapHit{Limit: "session_tool_calls", Value: limits.SessionToolCalls})
		l.closing = &Stop{Reason: StoppedByToolCalls, Why: fmt.Sprintf("this conversation has used its %d tool calls (session_tool_calls)", limits.SessionToolCalls)}
	case l.counted >= limits.Iterations || l.report.Iterations >= 2*limits.Iterations:
		l.emit(ctx, event.IterationCapHit{Limit: "iterations", Value: limits.Iterations})
		l.closing = &Stop{Reason: StoppedByIterations, Why: "the request reached its limit on tool rounds (iterations); ask again to go on"}
	case l.req.MaxCalls > 0 && len(l.report.ToolCalls) >= l.req.MaxCalls:
		l.closing = enoughCalls
	}
	return nil
}

// guard warns a model that goes in circles, and stops one that was warned.
func (l *loop) guard(ctx context.Context, r *round, calls []chat.Call, results []toolexec.Result, changed bool) *Stop {
	warning, stuck := l.work.executor.Guard(calls, results, changed)
	if warning == "" {
		return nil
	}
	l.emit(ctx, event.LoopDetected{Detail: warning, Stopped: stuck})
	r.remark(warning)
	if stuck {
		return &Stop{Reason: StoppedByLoop, Why: "the model kept repeating itself without getting anywhere"}
	}
	return nil
}
