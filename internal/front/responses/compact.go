package responses

import (
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/front"
	"toolgate/internal/history"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// A compaction is the model's own summary, so it works on any model and any model can go on from it.
const (
	summaryPrompt = "This conversation is about to be replaced by your summary of it, and you will go on from that alone. " +
		"Write it now: what the user wants and has ruled out, what has been done and found, with the exact names, paths and figures " +
		"that will be needed, and what is left to do. Call no tool, and write nothing but the summary."
	beforeSummary = "Sum up our conversation so far."
	afterSummary  = "Go on from that summary."
)

// askForSummary makes the request one whose answer is a summary. Its tools stay, since the history may need them.
func (t *translation) askForSummary() {
	t.Messages = append(t.Messages, chat.User(summaryPrompt))
	t.Delete("response_format", "tool_choice")
	if len(t.Tools) > 0 {
		t.Set("tool_choice", rawjson.Quote("none"))
	}
}

// compaction returns the item for a summary. It names the turn too, so that the workspace is not lost with the messages.
func compaction(summary string, turn history.Ref) rawjson.Object {
	content := rawjson.Build("summary", summary, "session", turn.Session, "turn", turn.Turn)
	return rawjson.Build("type", "compaction", "encrypted_content", front.Seal(content)).Object()
}

// addSummary takes in such an item as the assistant's words: the user's would be trusted more.
func (in *inputReader) addSummary(sealed rawjson.Value) error {
	content := front.Unseal(sealed)
	if content.Get("summary").Kind() != rawjson.String {
		return faultf("encrypted_content", "is damaged; send it as it came")
	}
	in.flush()
	// Stored items may come before it, and it takes the place of the model's part in them.
	in.Messages = slices.DeleteFunc(in.Messages, func(m chat.Message) bool { return m.Role == "assistant" || m.Role == "tool" })
	if !slices.ContainsFunc(in.Messages, func(m chat.Message) bool { return m.Role == "user" }) {
		in.Messages = append(in.Messages, chat.User(beforeSummary))
	}
	in.Messages = append(in.Messages, chat.NewMessage("assistant", content.Get("summary")), chat.User(afterSummary))
	in.resumed = history.Ref{Session: content.Get("session").Text(), Turn: content.Get("turn").Text()}
	return nil
}

// compact serves POST /v1/responses/compact.
func (s server) compact(x *front.Exchange) error {
	j, err := s.prepare(x)
	if err != nil {
		return err
	}
	if !j.compact {
		j.compact = true
		j.askForSummary()
	}
	j.Delete("stream")
	j.offerTools()
	return x.Answer(j.run, &compactor{job: j, encoder: encoder{x: x, answer: newAnswer(form{Compact: true}, newEnvelope("", j.request), nil)}})
}

// A compactor answers with the user's messages and the compaction, which together take the conversation's place.
type compactor struct {
	encoder
	job *job
}

func (c *compactor) Send(e run.Event) error {
	c.take(e)
	ended, isEnd := e.(*run.Ended)
	switch {
	case !isEnd:
		return nil
	case ended.Stop != nil || strings.TrimSpace(ended.Answer.Text) == "":
		return &chat.Error{Status: http.StatusBadGateway, Code: "upstream_error", Message: strings.TrimSpace("The model wrote no summary. " + ended.Answer.Text)}
	}
	var output []rawjson.Value
	for _, it := range identified(slices.Concat(c.job.earlier, c.job.input), c.token) {
		if it.kind == item.Message && it.Get("role").Text() == "user" {
			output = append(output, it.shown())
		}
	}
	return c.x.SendBody(http.StatusOK, rawjson.Build("id", c.envelope.Get("id"), "object", "response.compaction", "created_at", c.envelope.Get("created_at"),
		"output", rawjson.Array(append(output, c.items...)...), "usage", c.envelope.Get("usage"), "toolgate", c.envelope.Get("toolgate")))
}
