package upstream

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/chat"
)

func TestAFallbackMayChangeTheModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 401}, {status: 401}, {body: fine}}, "b": {{body: fine}}}}
		r := newRouter(t, n, server("a", "a:small", "b:other"), server("b"))
		call, m := ask(t, ""), &meter{}
		call.Meter = m
		result, err := r.Complete(t.Context(), call)
		if err != nil || result.Model != "other" || m.outcomes[1].Model != "small" || n.last().body.Get("model").Text() != "other" ||
			call.Request.Model != "m" || !strings.Contains(result.Notices[0], "from other") {
			t.Fatalf("%+v, %v", result, err)
		}
		time.Sleep(shortestRest)
		call.Pin, call.PinModel = "a", "small"
		if result, _ = r.Complete(t.Context(), call); result.Model != "small" {
			t.Errorf("a later round went to %s", result.Model)
		}

		n.replies["a"], n.seen = []answer{{status: 401}}, nil
		if _, err := r.Forward(t.Context(), Passage{Model: "m", Method: "POST", Route: "embeddings", Repeatable: true}); err == nil || n.hosts() != "a" {
			t.Errorf("embeddings went to %q", n.hosts())
		}
	})
}

func TestSignedReasoningGoesOnlyToItsSigner(t *testing.T) {
	signed := func(by string) string {
		return `{"role":"assistant","content":"Hm.","tool_calls":[{"id":"c","function":{"name":"f"},"extra_content":{"google":{"thought_signature":"by-` + by + `"}}}]}`
	}
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 401}}, "b": {{body: `{"choices":[{"message":` + signed("b") + `}]}`}}}}
		r := newRouter(t, n, server("a", "b"), server("b"))
		call := ask(t, "")
		for _, signer := range []string{"a", "b", "nobody"} {
			m, _ := chat.ParseMessage([]byte(signed(signer)))
			if signer == "nobody" {
				m = chat.Assistant("Hm.").WithNative(chat.Messages, []byte(`{"type":"text","text":"Hm."}`))
			}
			call.Request.Messages = append(call.Request.Messages, m, chat.ToolResult("c", "ok"))
			n.seen = nil
			if _, err := r.Complete(t.Context(), call); err != nil {
				t.Fatal(err)
			}
			for _, seen := range n.seen {
				body, host := string(seen.body), seen.URL.Host
				if own := host == "a" || signer != "a"; strings.Contains(body, "by-"+host) != own || strings.Count(body, "by-") > 1 || !own && strings.Contains(body, "by-") {
					t.Errorf("%s got %s", host, body)
				}
			}
			time.Sleep(shortestRest)
		}
	})
}

func TestTheOperatorsBillIsNotShown(t *testing.T) {
	n := &network{replies: map[string][]answer{"a": {refusal("Your credit balance is too low. Please go to Plans & Billing.")}}}
	call := ask(t, "")
	_, err := newRouter(t, n, server("a")).Complete(t.Context(), call)
	if told := wantError(t, err, 429, "insufficient_quota"); strings.Contains(told, "Billing") || !strings.Contains(err.Error(), "Billing") {
		t.Errorf("the client reads %s, and the log %v", told, err)
	}
	call.CallerToken = "the caller's own"
	_, err = newRouter(t, n, server("a")).Complete(t.Context(), call)
	if told := wantError(t, err, 400, "invalid_request"); !strings.Contains(told, "Billing") {
		t.Errorf("the account's owner reads %s", told)
	}
}

func TestADelayInTheBodyCountsAsRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 429, body: `{"error":{"message":"Slow.","details":[{"retryDelay":"4s"}]}}`}}}}
		_, err := newRouter(t, n, server("a")).Complete(t.Context(), ask(t, ""))
		if e, _ := errors.AsType[*chat.Error](err); e.RetryAfter != 4*time.Second || n.seen[1].at.Sub(n.seen[0].at) < 4*time.Second {
			t.Errorf("%+v", e)
		}
	})
}
