package repl

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	maxAttachment = 20 << 20 // in base64, this still fits the default max_request_size
	maxNamed      = 12       // models in the error that asks for a choice
)

var errStopped = errors.New("stopped; that message is left out of the conversation")

type conversation struct {
	client
	model       string
	messages    []chat.Message
	attachments []chat.Part
}

func newConversation(o Options) *conversation {
	return &conversation{client: client{url: o.URL, key: o.Key, session: o.Session}, model: o.Model}
}

func (c *conversation) reset() { c.messages, c.attachments, c.session = nil, nil, "" }

func (c *conversation) models(ctx context.Context) (names []string, err error) {
	err = c.call(ctx, "models", nil, func(list rawjson.Value) {
		for model := range list.Get("data").Items() {
			if id := model.Get("id").Text(); !strings.HasSuffix(id, "+notools") {
				names = append(names, id)
			}
		}
	})
	slices.Sort(names)
	return names, err
}

// chooseModel takes the only model on offer. Among several, any guess might be a costly one.
func (c *conversation) chooseModel(ctx context.Context) error {
	if c.model != "" {
		return nil
	}
	names, err := c.models(ctx)
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return errors.New("the proxy lists no model; name one with --model")
	case len(names) > 1:
		return fmt.Errorf("choose one of the %d models with --model, such as %s", len(names), strings.Join(names[:min(len(names), maxNamed)], ", "))
	}
	c.model = names[0]
	return nil
}

func (c *conversation) attach(name string) error {
	if name == "" {
		return errors.New("name the file, as in /attach sales.csv")
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	contents, err := io.ReadAll(io.LimitReader(file, maxAttachment+1))
	if err != nil {
		return err
	}
	if len(contents) > maxAttachment {
		return fmt.Errorf("%s is over 20 MiB; compress it, or use a mounted workspace", name)
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(contents), ";")
	data := "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(contents)
	part := rawjson.Build("type", "file", "file", rawjson.Build("filename", filepath.Base(name), "file_data", data))
	c.attachments = append(c.attachments, chat.Part{Type: "file", Raw: part})
	return nil
}

// ask streams an answer to the screen. Only a whole answer joins the
// conversation, so after a failure the proxy goes on from the turn before.
func (c *conversation) ask(ctx context.Context, text string, screen *screen) (b bill, err error) {
	message := chat.User(text)
	if len(c.attachments) > 0 {
		message = message.WithParts(append(slices.Clip(c.attachments), chat.TextPart(text)))
	}
	request := chat.NewRequest(c.model, rawjson.Value(`{"stream":true,"stream_options":{"include_usage":true}}`).Object(), nil)
	request.Messages = append(slices.Clip(c.messages), message)

	began := time.Now()
	var answer strings.Builder
	err = c.call(ctx, "chat/completions", request.AppendJSON(nil), func(chunk rawjson.Value) {
		delta := chunk.Get("choices").First().Get("delta")
		said := delta.Get("content").Text() + delta.Get("refusal").Text()
		screen.activity(delta.Get("reasoning_content").Text())
		screen.answer(said)
		answer.WriteString(said)
		_ = json.Unmarshal(chunk, &b) // fills in whichever part this chunk has
	})
	switch {
	case ctx.Err() != nil:
		return b, errStopped
	case err != nil:
		return b, err
	}
	b.took = time.Since(began)
	c.messages, c.attachments = slices.Concat(request.Messages, []chat.Message{chat.Assistant(answer.String())}), nil
	return b, nil
}
