package toolexec

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/sandbox"
)

const (
	// grace is how long a tool that keeps its own time has to report a timeout.
	grace = 10 * time.Second
	// codeResultLimit bounds a result that goes to code, where it costs no tokens.
	codeResultLimit = 2 << 20
	maxName         = 128

	notMade = "Error: the run was stopped, and this call was not made."
)

var errTimeout = errors.New("the tool's time is up")

// call is one tool call on its way through validation, the gate and the tool.
type call struct {
	event.Call
	index  int
	tool   *entry  // nil if no such tool is on offer
	resume *Resume // the user's reply, if this is the call that waited for it
	env    tool.Env

	written   string          // the arguments as the caller wrote them
	arguments json.RawMessage // and as validation left them
	verdict   policy.Verdict

	result   tool.Result // the call is over once this has an outcome
	duration time.Duration
	sb       *sandbox.Sandbox
}

func (x *Executor) newCall(id, name, arguments string, fromCode bool) *call {
	profile := x.set.profile
	c := &call{written: arguments, tool: x.set.find(name)}
	if c.tool != nil && fromCode && c.tool.ModelOnly {
		c.tool = nil
	}
	if c.tool == nil {
		name = head(name, maxName)
	}
	c.Call = event.Call{ID: id, Tool: name, Known: c.tool != nil, FromCode: fromCode}
	c.env = tool.Env{
		Key:         x.opts.Key,
		User:        x.opts.User,
		Profile:     profile,
		Policy:      x.set.policy,
		Session:     x.opts.Session,
		Timeout:     cmp.Or(profile.ToolOverrides[name].Timeout, profile.Limits.ToolTimeout),
		ResultLimit: x.opts.ResultLimit,
		FromCode:    fromCode,
		HasSecret:   x.hasSecret,
		Sandbox:     func(ctx context.Context) (*sandbox.Sandbox, error) { return x.sandboxFor(ctx, c) },
	}
	if fromCode {
		c.env.ResultLimit = codeResultLimit
	}
	return c
}

func (x *Executor) hasSecret(text string) bool {
	_, count := x.opts.Masker.Mask(text)
	return count > 0
}

func (c *call) over() bool { return c.result.Outcome != "" }

func (c *call) end(outcome tool.Outcome, format string, args ...any) {
	c.result = tool.Result{Outcome: outcome, Text: fmt.Sprintf(format, args...)}
}

// dispatch runs a call, unless admit has ended it. It always leaves an outcome.
func (x *Executor) dispatch(ctx context.Context, c *call) error {
	if c.over() {
		return nil
	}
	if c.tool.Sandboxed {
		if _, err := c.env.Sandbox(ctx); err != nil {
			return c.conclude(ctx, err)
		}
	}
	arguments := x.mask(string(c.arguments))
	if !c.FromCode && x.opts.Journal != nil {
		if err := x.opts.Journal.Starting(ctx, c.index, arguments); err != nil {
			c.end(tool.Failed, notMade)
			return err
		}
	}
	x.report(ctx, event.ToolStart{Call: c.Call, Arguments: arguments})
	annotate := x.outlet.watch()
	err := c.invoke(ctx)
	if c.tool.Effect == tool.Execute {
		annotate(&c.result)
	}
	if c.result.Source.Kind != "" {
		x.opts.Session.MarkOutside()
	}
	err = c.conclude(ctx, err)
	if c.result.Outcome == tool.TimedOut {
		x.report(ctx, event.ToolTimeout{Call: c.Call, Duration: c.duration})
	}
	return err
}

func (c *call) invoke(ctx context.Context) (err error) {
	limit := c.env.Timeout
	if c.tool.KeepsTime {
		limit += grace
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimeout)
	defer cancel()
	start := time.Now()
	defer func() {
		c.duration = time.Since(start)
		if failure := recover(); failure != nil { // nobody above this goroutine would catch it
			slog.Error("a tool panicked", "tool", c.Tool, "panic", failure, "stack", string(debug.Stack()))
			err = errors.New("the tool crashed")
		}
	}()
	c.result, err = c.tool.Run(ctx, &c.env, c.arguments)
	if err != nil && errors.Is(context.Cause(ctx), errTimeout) {
		return errTimeout
	}
	return err
}

// conclude makes a result of a tool's error, and returns the error if it must end the request.
func (c *call) conclude(ctx context.Context, err error) error {
	fault, isFault := errors.AsType[*tool.Fault](err)
	outage, isOutage := errors.AsType[tool.Outage](err)
	switch {
	case err == nil:
		c.result.Outcome = cmp.Or(c.result.Outcome, tool.OK)
	case ctx.Err() != nil:
		c.end(tool.Failed, "Error: the run was stopped before this call finished.")
		return context.Cause(ctx)
	case errors.Is(err, errTimeout):
		c.end(tool.TimedOut, "Timed out after %s. Do not repeat the call as it is.", c.env.Timeout)
	case isOutage:
		c.end(tool.Failed, "Error: a part of the proxy was unavailable.")
		return outage.Err
	case isFault && fault.Outcome == tool.Refused:
		c.deny(fault.Message)
	case isFault:
		c.end(fault.Outcome, "Invalid call: %s", fault.Message)
	case errors.Is(err, sandbox.ErrGone):
		c.end(tool.Failed, "Error: %v. The next call gets a new sandbox, with the files of the last checkpoint.", err)
	default:
		c.end(tool.Failed, "Error: %v", err)
	}
	return nil
}
