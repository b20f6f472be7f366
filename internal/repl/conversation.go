package repl

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"
)

const (
	maxAttachment = 20 << 20 // in base64, this still fits the default max_request_size
	maxNamed      = 12       // models in the error that asks for a choice
)

var errStopped = errors.New("stopped; that message is left out of the conversation")

type conversation struct {
	url         string
	options     []option.RequestOption
	model       string
	session     string
	messages    []openai.ChatCompletionMessageParamUnion
	attachments []openai.ChatCompletionContentPartUnionParam
}

func newConversation(o Options) *conversation {
	c := &conversation{url: o.URL, model: o.Model, session: o.Session}
	c.options = []option.RequestOption{
		option.WithBaseURL(o.URL),
		option.WithHTTPClient(http.DefaultClient),
		option.WithMaxRetries(0), // a person is watching, and can see why it failed
		option.WithHeader("X-Toolgate-Progress", "reasoning"),
	}
	if o.Key != "" {
		c.options = append(c.options, option.WithAPIKey(o.Key))
	}
	return c
}

func (c *conversation) reset() { c.messages, c.attachments, c.session = nil, nil, "" }

func (c *conversation) models(ctx context.Context) (names []string, err error) {
	service := openai.NewModelService(c.options...)
	page, err := service.List(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	for _, model := range page.Data {
		if !strings.HasSuffix(model.ID, "+notools") {
			names = append(names, model.ID)
		}
	}
	slices.Sort(names)
	return names, nil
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
	c.attachments = append(c.attachments, openai.FileContentPart(openai.ChatCompletionContentPartFileFileParam{
		Filename: openai.String(filepath.Base(name)),
		FileData: openai.String("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(contents)),
	}))
	return nil
}

// ask streams an answer to the screen. Only a whole answer joins the
// conversation, so after a failure the proxy goes on from the turn before.
func (c *conversation) ask(ctx context.Context, text string, screen *screen) (b bill, err error) {
	message := openai.UserMessage(text)
	if len(c.attachments) > 0 {
		message = openai.UserMessage(append(slices.Clip(c.attachments), openai.TextContentPart(text)))
	}
	messages := append(slices.Clip(c.messages), message)
	var options []option.RequestOption
	if c.session != "" {
		options = append(options, option.WithHeader("X-Toolgate-Session", c.session))
	}

	began, service := time.Now(), openai.NewChatCompletionService(c.options...)
	stream := service.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model:         c.model,
		Messages:      messages,
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}, options...)
	defer stream.Close()
	var answer strings.Builder
	for stream.Next() {
		chunk := []byte(stream.Current().RawJSON())
		delta := gjson.GetBytes(chunk, "choices.0.delta")
		said := delta.Get("content").Str + delta.Get("refusal").Str
		screen.activity(delta.Get("reasoning_content").Str)
		screen.answer(said)
		answer.WriteString(said)
		_ = json.Unmarshal(chunk, &b) // fills in whichever part this chunk has
	}
	switch {
	case ctx.Err() != nil:
		return b, errStopped
	case stream.Err() != nil:
		return b, c.explain(stream.Err())
	}
	b.took = time.Since(began)
	messages = append(messages, openai.AssistantMessage(answer.String()))
	c.messages, c.attachments = messages, nil
	return b, nil
}

// explain keeps the proxy's own words, and drops the SDK's.
func (c *conversation) explain(err error) error {
	if refusal, ok := errors.AsType[*openai.Error](err); ok && refusal.StatusCode == http.StatusUnauthorized {
		return fmt.Errorf("%s (chat sends OPENAI_API_KEY, or --key)", refusal.Message)
	} else if ok && refusal.Message != "" {
		return errors.New(refusal.Message)
	}
	if broken, ok := errors.AsType[*ssestream.StreamError](err); ok {
		if message := gjson.GetBytes(broken.Event.Data, "error.message").Str; message != "" {
			return errors.New(message)
		}
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("no proxy answers at %s; start one with toolgate serve, or give --url", c.url)
	}
	return err
}
