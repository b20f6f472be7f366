package proxy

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

// A stop is why a turn ends before the model is done. It is no failure: the
// client gets an ordinary answer that tells a person what happened.
type stop struct {
	reason string // for the toolgate field
	text   string
}

var errOutOfTime = errors.New("the request took longer than request_timeout")

// stopFor returns the stop that an error of the loop stands for, or nil for a real failure.
func (t *turn) stopFor(ctx context.Context, err error) *stop {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	exhausted, isExhausted := errors.AsType[*budgets.ExhaustedError](err)
	switch {
	case errors.Is(err, control.ErrAborted), errors.Is(err, control.ErrPaused):
		checkpoint := t.conv.StartCheckpoint()
		t.emit(ctx, event.SessionAbort{Reason: err.Error(), Checkpoint: checkpoint})
		halted := t.stop("aborted", err.Error())
		if checkpoint != "" {
			halted.text += fmt.Sprintf(" To undo this run's changes to the workspace, roll back to checkpoint `%s`.", checkpoint)
		}
		return halted
	case errors.Is(err, errOutOfTime):
		return t.stop("timeout", fmt.Sprintf("the request reached its time limit of %s (request_timeout)", t.profile.Limits.RequestTimeout))
	case isExhausted:
		t.emit(ctx, event.CostLimitHit{Detail: exhausted.Error()})
		if t.exec != nil {
			return t.stop("budget", exhausted.Error())
		}
	}
	return nil
}

// stop words a stop: why, and what was done until then.
func (t *turn) stop(reason, why string) *stop {
	text := "Stopped: " + why + "."
	if done := t.report.work(); done != "" {
		text += " Done so far: " + done + "."
	}
	return &stop{reason: reason, text: text}
}

// checkLimits counts a finished round. It returns a stop for the limit on money.
// At those on rounds and calls, it leaves the model one round to sum up.
func (t *turn) checkLimits(ctx context.Context, onlyCode bool) *stop {
	if !onlyCode {
		t.counted++
	}
	switch totals, limits := t.conv.Totals(), t.profile.Limits; {
	case totals.CostUSD >= limits.SessionUSD:
		why := fmt.Sprintf("this conversation has cost $%.4f, and its limit is $%g (session_usd)", totals.CostUSD, limits.SessionUSD)
		t.emit(ctx, event.CostLimitHit{Detail: why})
		return t.stop("budget", why)
	case totals.ToolCalls >= limits.SessionToolCalls:
		t.emit(ctx, event.IterationCapHit{Limit: "session_tool_calls", Value: limits.SessionToolCalls})
		t.closing = t.stop("tool_calls", fmt.Sprintf("this conversation has used its %d tool calls (session_tool_calls)", limits.SessionToolCalls))
	case t.counted >= limits.Iterations || t.report.Iterations >= 2*limits.Iterations:
		t.emit(ctx, event.IterationCapHit{Limit: "iterations", Value: limits.Iterations})
		t.closing = t.stop("iterations", "the request reached its limit on tool rounds (iterations); ask again to go on")
	}
	return nil
}

// guard warns a model that goes in circles, and stops one that was warned.
func (t *turn) guard(ctx context.Context, r *round, calls []chat.Call, results []toolexec.Result, changed bool) *stop {
	warning, stuck := t.exec.Guard(calls, results, changed)
	if warning == "" {
		return nil
	}
	t.emit(ctx, event.LoopDetected{Detail: warning, Stopped: stuck})
	r.remark(warning)
	if stuck {
		return t.stop("loop", "the model kept repeating itself without getting anywhere")
	}
	return nil
}
