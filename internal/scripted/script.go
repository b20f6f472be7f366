// Package scripted is a stand-in for a language model: a chat completions
// server whose replies come from a Go function. The demo and the tests use it
// to drive the real loop.
package scripted

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// A Script decides the reply to one request. It may block to play a slow model,
// and should then give up when ctx ends.
type Script func(ctx context.Context, req *Request) Reply

// Request is what the model was sent.
type Request struct {
	Header http.Header
	Body   []byte // as chat completions
	Wire   []byte // as it came, where that was in another protocol
}

// Get reads a field of the body by its gjson path.
func (r *Request) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// Tools names the tools on offer.
func (r *Request) Tools() []string { return stringsOf(r.Get("tools.#.function.name")) }

// Roles lists the role of each message.
func (r *Request) Roles() []string { return stringsOf(r.Get("messages.#.role")) }

// Results lists the text of every tool message.
func (r *Request) Results() []string {
	return stringsOf(r.Get(`messages.#(role=="tool")#.content`))
}

// Last is the text of the last message.
func (r *Request) Last() string { return textOf(r.Get("messages|@reverse|0.content")) }

// Prompt is the text of the last user message.
func (r *Request) Prompt() string {
	return textOf(r.Get(`messages|@reverse|#(role=="user").content`))
}

// Round counts the model's messages since the last user message.
func (r *Request) Round() int {
	round := 0
	for _, role := range r.Roles() {
		switch role {
		case "user":
			round = 0
		case "assistant":
			round++
		}
	}
	return round
}

func stringsOf(list gjson.Result) []string {
	var all []string
	for _, item := range list.Array() {
		all = append(all, textOf(item))
	}
	return all
}

// textOf reads a string, or the text parts of a list.
func textOf(content gjson.Result) string {
	if content.IsArray() {
		return strings.Join(stringsOf(content.Get("#.text")), "\n")
	}
	return content.String()
}

// Reply is what the model says.
type Reply struct {
	Reasoning string
	Text      string
	Calls     []Call

	// Input and Output are the token counts to report. Zero stands for a token per four bytes.
	Input, Output int

	// Status, if set, makes the reply an HTTP error with Text as its body.
	Status int

	// AfterText, if set, runs on a stream once the text is out. Returning false cuts the stream there.
	AfterText func() bool
}

// Call is a tool call.
type Call struct {
	Name      string
	Arguments string
}

// Args are a call's arguments.
type Args map[string]any

// Tool makes a call.
func Tool(name string, args Args) Call {
	raw, err := json.Marshal(args)
	if err != nil {
		panic(err)
	}
	return Call{Name: name, Arguments: string(raw)}
}

// Bash makes a call to run_bash.
func Bash(command string) Call { return Tool("run_bash", Args{"command": command}) }

// Say makes a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Do makes a reply that only calls tools.
func Do(calls ...Call) Reply { return Reply{Calls: calls} }

// Steps gives one reply per round of a turn. After the last, it answers with
// the text of the last message, so that a test can read a tool's result.
func Steps(replies ...Reply) Script {
	return func(_ context.Context, req *Request) Reply {
		if round := req.Round(); round < len(replies) {
			return replies[round]
		}
		return Say(req.Last())
	}
}

// Shell is a model that runs each user message starting with "$ " as a command
// and answers with its result. It echoes any other message.
func Shell(_ context.Context, req *Request) Reply {
	if command, ok := strings.CutPrefix(req.Prompt(), "$ "); ok && req.Round() == 0 {
		return Do(Bash(command))
	}
	return Say(req.Last())
}
