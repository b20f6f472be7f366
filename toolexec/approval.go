package toolexec

import (
	"context"
	"fmt"

	"toolgate/internal/event"
	"toolgate/internal/tool"
)

// approve settles a call whose verdict is to ask. Consent comes from the
// caller's Resume or from AskOperator, and never from a model or a tool.
func (x *Executor) approve(ctx context.Context, c *call) (*Pause, error) {
	switch approver := x.set.profile.Policy.Approver; {
	case c.resume != nil && !c.resume.Approved:
		c.deny("the user did not approve this call")
		if c.resume.Answer != "" { // which may well ask for it again, or for something like it
			c.end(tool.Refused, "Denied: the user replied without approving this call. Go by that reply.")
		}
		return nil, x.recordApproval(ctx, c, "user", "denied")
	case approver == "operator":
		return nil, x.askOperator(ctx, c)
	case approver != "user":
		c.deny(fmt.Sprintf("this call needs approval (%s), and nobody is set up to give it", c.verdict.Reason))
		return nil, x.recordApproval(ctx, c, "none", "denied")
	case c.FromCode:
		c.end(tool.Refused, "Denied: this call needs the user's approval (%s), which code cannot wait for. Make it as a direct tool call.", c.verdict.Reason)
		return nil, x.recordApproval(ctx, c, "user", "denied")
	case c.resume != nil:
		return nil, x.recordApproval(ctx, c, "user", "approved")
	}
	if err := x.recordApproval(ctx, c, "user", "asked"); err != nil {
		return nil, err
	}
	return &Pause{Index: c.index, Text: x.mask(c.verdict.Reason), Arguments: x.mask(string(c.arguments))}, nil
}

func (x *Executor) askOperator(ctx context.Context, c *call) error {
	if err := x.recordApproval(ctx, c, "operator", "asked"); err != nil {
		return err
	}
	patience := x.set.profile.Policy.ApprovalTimeout
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	approved, err := x.opts.AskOperator(waiting, c.Tool, x.mask(string(c.arguments)), x.mask(c.verdict.Reason))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case approved && err == nil:
		return x.recordApproval(ctx, c, "operator", "approved")
	case waiting.Err() != nil:
		c.deny(fmt.Sprintf("this call needs approval (%s), and no operator answered within %s", c.verdict.Reason, patience))
		return x.recordApproval(ctx, c, "operator", "timeout")
	case err != nil:
		return err
	}
	c.deny("the operator did not approve this call")
	return x.recordApproval(ctx, c, "operator", "denied")
}

func (x *Executor) recordApproval(ctx context.Context, c *call, approver, decision string) error {
	if err := x.record(ctx, event.Approval{Call: c.Call, Approver: approver, Decision: decision}); err != nil {
		return fmt.Errorf("%s was not run, because its approval could not be recorded: %w", c.Tool, err)
	}
	return nil
}

// question pauses for the model's question, or ends the call with the user's answer.
func (x *Executor) question(ctx context.Context, c *call) (*Pause, error) {
	if c.resume != nil {
		c.end(tool.OK, "%s", c.resume.Answer)
		return nil, nil
	}
	asked, err := c.tool.Run(ctx, &c.env, c.arguments)
	if err != nil {
		return nil, c.conclude(ctx, err)
	}
	return &Pause{Index: c.index, Question: true, Text: x.mask(asked.Text)}, nil
}
