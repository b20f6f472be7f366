package toolexec

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"toolgate/internal/event"
	"toolgate/internal/tool"
)

// finish makes a call's text fit to leave the gate, and records it. Masking
// comes first, so that no cut leaves half a secret.
func (x *Executor) finish(ctx context.Context, c *call) string {
	text, secrets := x.opts.Masker.Mask(strings.ToValidUTF8(c.result.Text, "\uFFFD"))
	if secrets > 0 {
		x.report(ctx, event.SecretRedacted{Call: c.Call, Count: secrets})
	}
	if !c.FromCode {
		text = defuse(text)
	}
	if len(text) > c.env.ResultLimit {
		text = cut(text, c.env.ResultLimit, cmp.Or(c.result.Rest, x.restHint(c)))
	}
	ended := event.ToolResult{Call: c.Call, Outcome: string(c.result.Outcome), ExitStatus: c.result.ExitStatus, Duration: c.duration, Result: text}
	if c.sb != nil {
		ended.Sandbox, ended.Warm = c.sb.ID(), c.sb.Warm()
	}
	x.report(ctx, ended)
	return text
}

func (x *Executor) restHint(c *call) string {
	if !c.FromCode && c.tool != nil && c.tool.Effect.ReadOnly() && x.set.Has(codeTool) {
		return "To get all of it, call this tool from " + codeTool + " (import tools) and print the part that you need."
	}
	return "Ask for less at a time to see the rest."
}

func (x *Executor) resultForModel(ctx context.Context, c *call) Result {
	text := x.finish(ctx, c)
	if source := c.result.Source; source.Kind != "" {
		text = enclose(externalTag, text, "kind", source.Kind, "source", x.mask(source.Name))
	}
	if c.sb != nil {
		if notice := x.opts.Session.TakeNotice(); notice != "" {
			text = "[" + defuse(notice) + "]\n" + text
		}
	}
	text = enclose(resultTag, cmp.Or(text, "(no output)"), "name", c.Tool)
	if c.resume != nil && c.resume.Answer != "" && c.result.Outcome == tool.Refused {
		text += "\nThe user replied: " + defuse(c.resume.Answer)
	}
	return Result{
		Done:       true,
		Text:       text,
		Outcome:    string(c.result.Outcome),
		Verdict:    string(c.verdict.Decision),
		Reason:     x.mask(c.verdict.Reason),
		Duration:   c.duration,
		ExitStatus: c.result.ExitStatus,
		Images:     c.result.Images,
	}
}

func (x *Executor) mask(text string) string {
	masked, _ := x.opts.Masker.Mask(text)
	return masked
}

// cut shortens text to limit bytes, its own note included, and keeps both ends:
// what a thing is stands at the head, and how it went at the tail.
func cut(text string, limit int, rest string) string {
	note := func(missing int) string {
		return fmt.Sprintf("\n[... %d of %d bytes cut. %s]\n", missing, len(text), rest)
	}
	room := max(limit-len(note(len(text))), 0)
	first := head(text, room*2/3)
	last := strings.ToValidUTF8(text[len(text)-room+len(first):], "")
	return first + note(len(text)-len(first)-len(last)) + last
}

// head returns at most the first n bytes of text, in whole characters.
func head(text string, n int) string { return strings.ToValidUTF8(text[:min(len(text), n)], "") }
