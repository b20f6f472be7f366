package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"toolgate/internal/scripted"
)

func TestAFallbackBetweenRoundsGetsThemAsText(t *testing.T) {
	t.Parallel()
	first := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if req.Round() > 0 {
			return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error":{"message":"Your credit balance is too low."}}`}
		}
		return scripted.Reply{Status: http.StatusOK, Text: `{"choices":[{"message":{"reasoning_details":[{"type":"reasoning.text","signature":"SIGNED"}],
			"tool_calls":[{"id":"a","function":{"name":"run_bash","arguments":"{\"command\":\"echo $((6*7))\"}"}}]}}]}`}
	})
	second := startModel(t, scripted.Steps())
	p := startProxy(t, setup{Config: fmt.Sprintf(`upstreams:
  - {name: first, base_url: %q, fallbacks: [{upstream: second, model: other}]}
  - {name: second, base_url: %q, models: []}`, first.URL, second.URL)})

	answer := p.Ask("Go.")
	sent := second.LastRequest()
	wantContains(t, answer.Text(), "42")
	wantContains(t, answer.Get("toolgate.notices").Raw, "from other")
	wantEqual(t, "the model", sent.Get("model").Str, "other")
	if body := string(sent.Body); strings.Contains(body, "SIGNED") || strings.Contains(body, "tool_calls") {
		t.Errorf("the fallback got %s", sent.Get("messages").Raw)
	}
}

func TestAServerThatIgnoresToolsIsFoundOut(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(scripted.Text(scripted.Shell))
	t.Cleanup(server.Close)
	p := startProxy(t, setup{Upstream: server.URL + "/v1"})
	stream := p.Chat(with(completion(user("$ echo $((6*7))")), "stream", true)).Want(http.StatusOK).Body
	wantContains(t, stream, "42", "described in the prompt")
	if strings.Contains(stream, "made") {
		t.Errorf("the client saw an invented result:\n%s", stream)
	}
	p.Stop()
	out, _ := p.Run("doctor", "--upstream", server.URL+"/v1")
	wantContains(t, out, "has no tool calling for scripted, so tools go by text")
}
