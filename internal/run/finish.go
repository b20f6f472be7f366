package run

import (
	"context"

	"toolgate/internal/chat"
	"toolgate/internal/policy"
)

// finish stores the turn. Only then may the answer's last byte go.
func (l *loop) finish(ctx context.Context, end *ending) (*Ended, error) {
	spent := l.meter.total()
	answer := chat.Answer{Reply: end.reply, Model: l.req.Chat.Model, Calls: end.calls, Usage: spent.Usage}
	if end.reply != nil {
		answer.Refusal, answer.Finish = end.reply.Refusal, end.reply.Finish
	}
	if end.stop != nil {
		l.report.Stopped, answer.Finish = end.stop.Reason, "stop"
	}
	l.report.Files = l.outputs(ctx)
	l.report.notice(l.turn.Notices()...)
	if err := l.compose(ctx, end, &answer); err != nil {
		return nil, err
	}
	if err := l.turn.Finish(ctx, answer.Message(), end.open); err != nil {
		if end.open != nil {
			l.keepOpen(ctx, l.work.round)
		}
		return nil, err
	}
	l.report.Session, l.report.CostUSD, l.report.Estimated = l.turn.ID(), spent.Cost.Dollars(), spent.Usage.Estimated
	l.report.Unpriced = spent.Unpriced
	return &Ended{Answer: answer, Report: *l.report, Stop: end.stop, Turn: l.turn.Ref()}, nil
}

// compose completes the answer's text: the model's, and then the proxy's own.
func (l *loop) compose(ctx context.Context, end *ending, answer *chat.Answer) error {
	var paragraphs []string
	var refusal, stop string
	wantsJSON := l.req.Chat.WantsJSON
	// Beside calls of ours, text is narration, which is no part of a JSON answer.
	if end.reply != nil && l.text.withheld && (end.open == nil || !wantsJSON) {
		paragraphs, refusal = append(paragraphs, l.newLinker(ctx).rewrite(end.reply.Text)), end.reply.Refusal
	}
	if end.stop != nil {
		stop = l.req.Voice.Tell(end.stop, l.report)
	}
	switch {
	case !wantsJSON:
		paragraphs = append(append(paragraphs, l.req.Voice.Postscript(l.unlinked())...), stop)
	case end.stop != nil:
		paragraphs, refusal, answer.Refusal = nil, stop, stop
	}
	for _, paragraph := range paragraphs {
		if err := l.say(paragraph); err != nil {
			return err
		}
	}
	answer.Text = l.text.String()
	if refusal == "" {
		return nil
	}
	return l.write(&chat.Delta{Refusal: refusal})
}

func (l *loop) outputs(ctx context.Context) (files []File) {
	outputs := l.turn.Outputs(ctx)
	if len(outputs) == 0 {
		return nil
	}
	hidden := policy.Hides(l.req.Key.Profile.Policy)
	for _, file := range outputs {
		if !hidden(file.Path) {
			files = append(files, File{Path: file.Path, URL: l.req.LinkBase + file.Link, version: file.Version})
		}
	}
	return files
}
