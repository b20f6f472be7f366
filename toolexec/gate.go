package toolexec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/event"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
)

// admit is the gate that every call passes, whoever made it. Afterwards the call
// is over, or waits for the user, or has a recorded decision that lets it run.
func (x *Executor) admit(ctx context.Context, c *call) (pause *Pause, err error) {
	x.gate.Lock()
	defer x.gate.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if x.outOfCalls() {
		c.verdict = policy.Verdict{Decision: policy.Deny, Reason: fmt.Sprintf("this session has made its %d tool calls", x.set.profile.Limits.SessionToolCalls)}
		pause, err = x.enforce(ctx, c)
	} else {
		pause, err = x.examine(ctx, c)
		if pause == nil && err == nil {
			x.opts.Session.CountCall() // a call that waits is counted when it resumes
		}
	}
	if err != nil && c.verdict.Decision == policy.Ask {
		c.end(tool.Refused, notMade) // nobody approved it, so it is no part of the work done
	} else if err != nil {
		c.end(tool.Failed, notMade)
	}
	return pause, err
}

func (x *Executor) outOfCalls() bool {
	limit := x.set.profile.Limits.SessionToolCalls
	return limit > 0 && x.opts.Session.ToolCalls() >= limit
}

func (x *Executor) examine(ctx context.Context, c *call) (*Pause, error) {
	if err := x.validate(c); err != nil {
		x.report(ctx, event.ValidationError{Call: c.Call, Arguments: c.written, Fault: err.Error()})
		c.end(tool.Malformed, "Invalid call: %v", err)
		return nil, nil
	}
	if err := x.judge(ctx, c); err != nil {
		return nil, c.conclude(ctx, err)
	}
	if pause, err := x.enforce(ctx, c); pause != nil || err != nil || c.over() {
		return pause, err
	}
	if c.tool.Effect == tool.Ask {
		return x.question(ctx, c)
	}
	return nil, nil
}

func (x *Executor) validate(c *call) (err error) {
	if c.tool == nil {
		offered := names(x.set.entries)
		if c.FromCode {
			offered = x.set.namesForCode()
		}
		return fmt.Errorf("there is no tool %q; the tools are %s", c.Tool, strings.Join(offered, ", "))
	}
	c.arguments, err = c.tool.schema.Check(c.written)
	return err
}

// judge sets the call's verdict: hard rules, then always-confirm, then the mode.
func (x *Executor) judge(ctx context.Context, c *call) (err error) {
	if c.tool.Check != nil {
		if c.verdict, err = c.tool.Check(ctx, &c.env, c.arguments); err != nil {
			return err
		}
	}
	drift := x.drift(ctx, c)
	if c.verdict.Decision == policy.Deny {
		return nil
	}
	var reasons []string
	if c.verdict.Decision == policy.Ask {
		reasons = append(reasons, c.verdict.Reason)
	}
	rules := &x.set.profile.Policy
	if slices.ContainsFunc(rules.ConfirmTools, func(name string) bool { return answersTo(name)(c.tool) }) {
		reasons = append(reasons, c.Tool+" is always confirmed")
	}
	if drift != "" {
		reasons = append(reasons, drift)
	}
	if len(reasons) == 0 && modeAsks(rules.Mode, c.tool.Effect) {
		reasons = append(reasons, fmt.Sprintf("mode %s confirms %s", rules.Mode, c.Tool))
	}
	c.verdict = policy.Verdict{Decision: policy.Allow}
	if len(reasons) > 0 {
		c.verdict = policy.Verdict{Decision: policy.Ask, Reason: strings.Join(reasons, "; ")}
	}
	return nil
}

func modeAsks(mode string, effect tool.Effect) bool {
	switch effect {
	case tool.Read, tool.Plan, tool.Ask:
		return false
	case tool.Write:
		return mode != "auto" && mode != "accept_edits"
	}
	return mode != "auto"
}

// drift reports a call that touches something sensitive which nobody brought
// up, and returns a reason if that calls for approval. Once outside content is
// in the session, it may have written the scratchpad, which then excuses nothing.
func (x *Executor) drift(ctx context.Context, c *call) (reason string) {
	if c.tool.Effect == tool.Plan || c.tool.Effect == tool.Ask {
		return ""
	}
	if _, sensitive := policy.Drift(string(c.arguments)); !sensitive {
		return "" // spares gathering the user's words
	}
	outside := x.opts.Session.Outside()
	excuses := []string{x.opts.UserWords()}
	if !outside {
		excuses = append(excuses, x.opts.Session.Note(tool.Scratchpad))
	}
	subject, suspected := policy.Drift(string(c.arguments), excuses...)
	if !suspected {
		return ""
	}
	x.report(ctx, event.IntentDrift{Call: c.Call, Subject: subject})
	if !outside {
		return ""
	}
	return fmt.Sprintf("it touches %s, which the user has not mentioned, and outside content is in this session", subject)
}

// enforce records the verdict and acts on it.
func (x *Executor) enforce(ctx context.Context, c *call) (*Pause, error) {
	if c.resume != nil && c.verdict.Decision == policy.Allow && c.tool.Effect != tool.Ask {
		// The reason for asking has gone since, but a no is still a no.
		c.verdict = policy.Verdict{Decision: policy.Ask, Reason: "the user was asked about this call"}
	}
	decision := event.PermissionDecision{Call: c.Call, Arguments: string(c.arguments), Verdict: string(c.verdict.Decision), Reason: c.verdict.Reason}
	if c.arguments == nil {
		decision.Arguments = c.written
	}
	if err := x.record(ctx, decision); err != nil {
		return nil, fmt.Errorf("%s was not run, because the decision could not be recorded: %w", c.Tool, err)
	}
	switch {
	case c.verdict.Decision == policy.Deny:
		c.deny(c.verdict.Reason)
	case c.verdict.Decision == policy.Ask && c.tool.Effect != tool.Ask: // a question reaches a person as it is
		return x.approve(ctx, c)
	}
	return nil, nil
}

func (c *call) deny(reason string) {
	c.end(tool.Refused, "Denied: %s. Do not retry it or work around it; tell the user if the task needs it.", strings.TrimSuffix(reason, "."))
}
