package repl

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyAWholeAnswerJoinsTheConversation(t *testing.T) {
	const piece = `data: {"choices":[{"delta":{"content":"half"}}]}` + "\n\n"
	streams := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, <-streams) }))
	defer server.Close()
	c := newConversation(Options{URL: server.URL, Model: "m"})
	for _, step := range []struct {
		stream, failure string
		messages        int
	}{
		{piece, "the answer broke off; send the message again", 0},
		{piece + `data: {"error":{"message":"the budget is used up"}}` + "\n\n", "the budget is used up", 0},
		{piece + "data: [DONE]\n\n", "<nil>", 2},
	} {
		streams <- step.stream
		_, err := c.ask(t.Context(), "hello", &screen{out: io.Discard, status: io.Discard})
		if fmt.Sprint(err) != step.failure || len(c.messages) != step.messages {
			t.Errorf("%q: got %v and %d messages", step.stream, err, len(c.messages))
		}
	}
}
