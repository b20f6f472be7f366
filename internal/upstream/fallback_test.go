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

func TestSignedReasoningStaysBehindWhenTheClientChangesTheModel(t *testing.T) {
	answered := func(blocks string) []answer {
		return []answer{{body: `{"type":"message","content":[` + blocks + `,{"type":"text","text":"So."}]}`}}
	}
	const (
		byA      = `{"type":"thinking","thinking":"Hm.","signature":"by-a="}`
		byB      = `{"type":"thinking","thinking":"Hm.","signature":"by-b="}`
		unsigned = `{"type":"thinking","thinking":"by-b, who signs nothing","signature":""}`
	)
	n := &network{replies: map[string][]answer{"a": answered(byA), "b": answered(byB + "," + unsigned)}}
	a, b := server("a"), server("b")
	a.API, a.Models, b.API = "messages", []string{"m"}, "messages"
	r := newRouter(t, n, a, b)
	send := func(model string, history ...chat.Message) string {
		call := ask(t, "")
		call.Request.Model, call.Request.Messages = model, append(append(call.Request.Messages, history...), chat.User("On."))
		if _, err := r.Complete(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		return string(n.last().body)
	}
	send("m")
	send("other")
	for blocks, want := range map[string]int{byA: 1, byB: 0, byA + "," + byB: 0, strings.Replace(byB, "=", `\u003d`, 1): 0, unsigned: 0} {
		said := chat.Assistant("So.").WithNative(chat.Messages, []byte(`{"role":"assistant","content":[`+blocks+`]}`))
		if sent := send("m", said); strings.Count(sent, "by-") != want {
			t.Errorf("after %s, a got %s", blocks, sent)
		}
	}
}

func TestAFallbackThatCannotTakeTheRequestIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{replies: map[string][]answer{"a": {{status: 401}, {body: fine}}}}
		claude := server("b")
		claude.API = "messages"
		r := newRouter(t, n, server("a", "b"), claude)
		_, err := r.Complete(t.Context(), ask(t, `,"n":2`))
		wantError(t, err, 502, "upstream_error")
		if _, err := r.Complete(t.Context(), ask(t, `,"functions":[{"name":"f"}]`)); err != nil || n.hosts() != "a a" {
			t.Errorf("while a rests: %v, from %q", err, n.hosts())
		}
	})
}

func TestAnthropicStillGetsInChatWhatOnlyChatCanSay(t *testing.T) {
	n := &network{replies: map[string][]answer{"api.anthropic.com": {{body: fine}}}}
	_, err := newRouter(t, n, server("api.anthropic.com")).Complete(t.Context(), ask(t, `,"functions":[{"name":"f"}]`))
	if err != nil || n.last().URL.Path != "/v1/chat/completions" {
		t.Errorf("%v, after %d calls", err, len(n.seen))
	}
}
