package proxy

import (
	"context"
	"encoding/json"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/session"
)

// An ending is how a turn ends. The zero ending means that it goes on.
type ending struct {
	reply *chat.Reply // the model's last words, if it has any for the client
	calls []chat.Call // to the client's own tools
	stop  *stop
	open  *session.Open // the round that the client's next request completes
}

func (e ending) reached() bool { return e.reply != nil || e.calls != nil || e.stop != nil }

// finish stores the turn, and only then lets the answer's last byte go.
func (t *turn) finish(ctx context.Context, end ending) error {
	answer := chat.Answer{Reply: end.reply, Model: t.request.Model, Calls: end.calls, Usage: t.meter.usage}
	if end.reply != nil {
		answer.Refusal, answer.Finish = end.reply.Refusal, end.reply.Finish
	}
	if end.stop != nil {
		t.report.Stopped, answer.Finish = end.stop.reason, "stop"
	}
	t.linkFiles(ctx)
	if err := t.compose(end, &answer); err != nil {
		return err
	}
	if err := t.conv.Finish(ctx, answer.Message(), end.open); err != nil {
		return err
	}
	t.meter.end()

	t.report.Session, t.report.CostUSD, t.report.Estimated = t.conv.ID(), t.meter.cost.Dollars(), t.meter.usage.Estimated
	var err error
	if answer.Toolgate, err = json.Marshal(&t.report); err != nil {
		return err
	}
	return t.out.Finish(answer, t.report)
}

// compose completes the answer's text: the model's, and then the proxy's own.
func (t *turn) compose(end ending, answer *chat.Answer) error {
	var paragraphs []string
	var refusal string
	// Beside calls of ours, text is narration, which is no part of a JSON answer.
	if end.reply != nil && t.withheld && (end.open == nil || !t.request.WantsJSON) {
		paragraphs, refusal = append(paragraphs, end.reply.Text), end.reply.Refusal
	}
	switch {
	case !t.request.WantsJSON:
		paragraphs = append(paragraphs, t.postscript(end.stop)...)
	case end.stop != nil:
		paragraphs, refusal = nil, end.stop.text
		answer.Refusal = refusal
	}
	for _, paragraph := range paragraphs {
		if err := t.say(paragraph); err != nil {
			return err
		}
	}
	answer.Text = t.shown.String()
	return t.out.Delta(chat.Delta{Refusal: refusal})
}

// postscript is what the proxy has to say to a person. A stop comes last, since it may be a question.
func (t *turn) postscript(stop *stop) (paragraphs []string) {
	for _, file := range t.report.Files {
		paragraphs = append(paragraphs, markdownLink(strings.TrimPrefix(file.Path, "outputs/"), file.URL, file.image))
	}
	if t.profile.ShowNotices {
		for _, notice := range t.report.Notices {
			paragraphs = append(paragraphs, "> "+markdownText(notice))
		}
	}
	if stop != nil {
		paragraphs = append(paragraphs, stop.text)
	}
	return paragraphs
}

func (t *turn) linkFiles(ctx context.Context) {
	if t.exec == nil {
		return
	}
	outputs := t.conv.Outputs(ctx)
	if len(outputs) == 0 {
		return
	}
	hidden := hiddenPaths(t.profile)
	for _, file := range outputs {
		if !hidden(file.Path) {
			t.report.Files = append(t.report.Files, reportedFile{Path: file.Path, URL: t.linkBase + file.Link, image: file.Image})
		}
	}
}
