package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/scripted"
)

const onePixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

// versatileModel plays its part in each of the conversations below, and answers with what it was sent.
func versatileModel(_ context.Context, req *scripted.Request) scripted.Reply {
	prompt, first := req.Prompt(), req.Round() == 0
	multiply := scripted.Bash("echo $((6*7))")
	switch {
	case strings.HasPrefix(prompt, "Fail"):
		return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error":{"message":"That will not do."}}`}
	case strings.HasPrefix(prompt, "Multiply") && first && slices.Contains(req.Tools(), "run_bash"):
		return scripted.Reply{Calls: []scripted.Call{multiply}, Reasoning: map[bool]string{true: "Six sevens."}[strings.Contains(prompt, "think")]}
	case strings.HasPrefix(prompt, "Both") && first && slices.Contains(req.Tools(), "weather"):
		return scripted.Do(multiply, scripted.Tool("weather", scripted.Args{"city": "Oslo"}))
	case strings.Contains(req.Get("messages").Raw, "Look. "):
		return scripted.Say(fmt.Sprint("Pictures: ", strings.Count(string(req.Body), onePixel)))
	case req.Get("response_format.json_schema.schema.properties.product").Exists():
		return scripted.Say(fmt.Sprintf(`{"product":%t}`, strings.Contains(req.Get("messages").Raw, `\n42\n`)))
	}
	return scripted.Say("Results: " + strings.Join(req.Results(), " and "))
}

// A pairing is one client's conversation with one upstream.
type pairing struct {
	*testing.T
	speaker
	proxy  client
	fields object
}

// ask makes the question one of its own, so that it continues no other test's conversation.
func (t pairing) ask(q question) object {
	q.text += " " + strings.ToUpper(t.Name())
	return t.speaker.ask(q)
}

func (t pairing) post(body object) response {
	t.Helper()
	return t.proxy.Post(t.path, merged(merged(object{}, body), t.fields))
}

func (t pairing) say(body object) heard {
	t.Helper()
	return t.hear(t.T, t.post(body).Want(http.StatusOK))
}

var conversations = map[string]func(t pairing){
	"tools": func(t pairing) {
		body := t.ask(question{text: "Multiply."})
		first := t.say(body)
		wantContains(t, first.text, "\n42\n")
		wantEqual(t, "the call that the client saw", first.call, "")
		second := t.say(t.after(body, first, user("What did you run?")))
		wantContains(t, second.text, "\n42\n") // from the hidden round
	},
	"a mixed round": func(t pairing) {
		body := t.ask(question{text: "Both.", weather: true})
		first := t.say(body)
		wantEqual(t, "the client's call", first.call, `weather {"city":"Oslo"}`)
		wantContains(t, t.say(t.after(body, first, t.result(first.callID, "Sunny"))).text, "\n42\n", "Sunny")
	},
	"an image": func(t pairing) {
		wantEqual(t, "the answer", t.say(t.ask(question{text: "Look.", picture: onePixel})).text, "Pictures: 1")
	},
	"reasoning": func(t pairing) {
		body := t.ask(question{text: "Multiply, and think.", think: true})
		first := t.say(body) // the upstreams that sign reasoning check that it comes back whole
		wantContains(t, first.text, "\n42\n")
		if t.fields["stream"] == true { // an unstreamed answer has only its last round's
			wantContains(t, first.reasoning, "Six sevens.")
		}
		wantContains(t, t.say(t.after(body, first, user("And again?"))).text, "\n42\n")
	},
	"JSON": func(t pairing) {
		schema := object{"type": "object", "properties": object{"product": object{"type": "boolean"}}, "required": []string{"product"}, "additionalProperties": false}
		wantEqual(t, "the answer", t.say(t.ask(question{text: "Multiply.", schema: schema})).text, `{"product":true}`)
	},
	"an error": func(t pairing) {
		refusal := t.post(t.ask(question{text: "Fail."})).Want(http.StatusBadRequest)
		wantEqual(t, "the message", refusal.Get("error.message").Str, "That will not do.")
		wantEqual(t, "the type", refusal.Get("error.type").Str, "invalid_request_error")
		wantEqual(t, "whether the envelope is Anthropic's", refusal.Get("type").Str == "error", t.name == "messages")
	},
}

func TestEveryClientOnEveryUpstream(t *testing.T) {
	t.Parallel()
	kinds := []struct {
		name, settings string
		server         http.Handler
	}{
		{"chat", "api: chat", scripted.Script(versatileModel)},
		{"responses", "api: responses", scripted.Responses(versatileModel)},
		{"messages", "api: messages", scripted.NewAnthropic(versatileModel)},
		{"text", "tool_calls: text", scripted.Text(versatileModel)},
	}
	config := "sandbox: {max: 8}\nupstreams:\n"
	for _, kind := range kinds {
		server := httptest.NewServer(kind.server)
		t.Cleanup(server.Close)
		config += fmt.Sprintf("  - {name: %s, models: [%[1]s], base_url: %s/v1, api_key: made-up-key, %s}\n", kind.name, server.URL, kind.settings)
	}
	p := startProxy(t, setup{Config: config})

	for _, client := range speakers {
		for _, kind := range kinds {
			for name, converse := range conversations {
				for _, stream := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s on %s/%s/stream=%t", client.name, kind.name, name, stream), func(t *testing.T) {
						proxy := p.In(t).With("Anthropic-Version", "2023-06-01")
						converse(pairing{t, client, proxy, object{"model": kind.name, "stream": stream}})
					})
				}
			}
		}
	}
}
