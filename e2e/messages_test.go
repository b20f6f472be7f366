package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
)

const (
	messagesPath = "/v1/messages"
	claudeModel  = "claude-opus-5-6"
	claudeKey    = "the-operators-own-key"
	claudePrices = "models: [{name: " + claudeModel + ", input_usd_per_mtok: 5, output_usd_per_mtok: 25, cached_input_usd_per_mtok: 0.5, cache_write_usd_per_mtok: 6.25}]\n"
)

// claude is a scripted upstream that speaks the Messages API, strictly.
type claude struct {
	*model
	refusals []string
}

func startClaude(t testing.TB, script scripted.Script) *claude {
	c := &claude{model: &model{}}
	anthropic := scripted.NewAnthropic(func(ctx context.Context, req *scripted.Request) scripted.Reply {
		c.mu.Lock()
		c.requests = append(c.requests, req)
		c.mu.Unlock()
		return script(ctx, req)
	})
	anthropic.Refused = func(reason string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.refusals = append(c.refusals, reason)
	}
	server := httptest.NewServer(anthropic)
	t.Cleanup(server.Close)
	c.URL = server.URL + "/v1"
	return c
}

// Refusals lists why requests broke Anthropic's rules. The proxy may have mended them since.
func (c *claude) Refusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// upstreams routes Claude's names to c, and all others to a chat upstream, if there is one.
func (c *claude) upstreams(others ...*model) string {
	list := fmt.Sprintf("upstreams:\n- {name: claude, base_url: %q, api: messages, api_key: %s, models: ['claude-*']}\n", c.URL, claudeKey)
	for _, m := range others {
		list += fmt.Sprintf("- {name: chat, base_url: %q}\n", m.URL)
	}
	return list
}

// message is the body of a Messages request.
func message(model string, messages ...object) object {
	return object{"model": model, "max_tokens": 2000, "messages": messages}
}

// Message posts a Messages request.
func (c client) Message(body any) response {
	c.t.Helper()
	return c.With("Anthropic-Version", "2023-06-01").Post(messagesPath, body)
}

func TestTwentyRoundsOnALongPromptCostAQuarterWithTheCache(t *testing.T) {
	t.Parallel()
	const rounds = 20
	prompt := user(strings.Repeat("Twenty bytes a line\n", 20_000*4/20))
	c := startClaude(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if req.Round() < rounds && len(req.Get(`messages.#(role=="user")#`).Array()) == 1 {
			return scripted.Reply{Reasoning: fmt.Sprint("Round ", req.Round()), Calls: []scripted.Call{scripted.Bash(fmt.Sprint("seq 40 | tail -n ", req.Round()+20))}}
		}
		return scripted.Say("Done.")
	})
	p := startProxy(t, setup{Config: c.upstreams() + claudePrices + "profiles: {default: {limits: {iterations: 25}}}"})

	for front, path := range map[string]string{"chat": chatPath, "Messages": messagesPath} {
		system := object{"role": "system", "content": "You serve " + front} // so that the two share no cache entry
		ask := func(messages ...object) (answer response, input, cached, output float64) {
			if path == chatPath {
				answer = p.Chat(message(claudeModel, append([]object{system}, messages...)...)).Want(http.StatusOK)
				usage := answer.Get("usage")
				return answer, usage.Get("prompt_tokens").Num, usage.Get("prompt_tokens_details.cached_tokens").Num, usage.Get("completion_tokens").Num
			}
			answer = p.Message(with(message(claudeModel, messages...), "system", system["content"])).Want(http.StatusOK)
			usage := answer.Get("usage")
			cached = usage.Get("cache_read_input_tokens").Num
			return answer, usage.Get("input_tokens").Num + usage.Get("cache_creation_input_tokens").Num + cached, cached, usage.Get("output_tokens").Num
		}
		answer, input, _, output := ask(prompt)
		cost, uncached := answer.Get("toolgate.cost_usd").Num, (input*5+output*25)/1e6
		t.Logf("%s: $%.3f, and $%.3f uncached: %.1f%%", front, cost, uncached, 100*cost/uncached)
		if answer.Get("toolgate.iterations").Int() != rounds || input < rounds*20_000 || cost <= 0 || cost > uncached/4 {
			t.Errorf("%s: %s cost more than a quarter of $%.3f", front, answer.Body, uncached)
		}
		_, _, cached, _ := ask(prompt, assistant("Done."), user("And now?"))
		wantEqual(t, front+": what the next turn reads from the cache", cached, answer.Get("toolgate.context_tokens").Num)
	}
	if refused := c.Refusals(); len(refused) > 0 {
		t.Errorf("the upstream refused %q", refused)
	}
}

func TestTheClientsOwnCacheMarksStay(t *testing.T) {
	t.Parallel()
	c := startClaude(t, scripted.Shell)
	p := startProxy(t, setup{Config: c.upstreams()})
	marked := func(text, ttl string) object {
		return object{"type": "text", "text": text, "cache_control": object{"type": "ephemeral", "ttl": ttl}}
	}
	body := with(message(claudeModel, user([]object{marked("$ true", "1h")})), "system", []object{marked("a", "1h"), marked("b", "1h")})
	p.Message(body).Want(http.StatusOK)

	sent := gjson.ParseBytes(c.LastRequest().Wire)
	wantEqual(t, "the marks", sent.Get("[system.#.cache_control.ttl,messages.0.content.0.cache_control.ttl,messages.2.content.0.cache_control]").Raw,
		`[["1h","1h"],"1h",{"type":"ephemeral"}]`)
	wantEqual(t, "refusals", len(c.Refusals()), 0)
}

func TestAPDFReachesClaudeAsItWasSentAndTheWorkspaceToo(t *testing.T) {
	t.Parallel()
	c := startClaude(t, scripted.Steps(scripted.Do(scripted.Bash("cat uploads/terms.pdf"))))
	p := startProxy(t, setup{Config: c.upstreams()})
	pdf := object{"type": "document", "title": "terms", "citations": object{"enabled": true}, "source": object{"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"}}

	wantContains(t, p.Message(message(claudeModel, user([]object{pdf}))).Want(http.StatusOK).Get("content.0.text").Str, "%PDF-1")
	wantEqual(t, "citations", gjson.GetBytes(c.LastRequest().Wire, "messages.0.content.0.citations.enabled").Bool(), true)
}

func TestBadMessagesRequestsCostNothing(t *testing.T) {
	t.Parallel()
	c, model := startClaude(t, scripted.Shell), startModel(t, scripted.Shell)
	p := startProxy(t, setup{Config: c.upstreams(model) + claudePrices + "max_request_size: 1MiB\n" + fmt.Sprintf(
		"keys: [{name: free, key: %s}, {name: paid, key: paid-%[1]s, models: [%s], budgets: [{usd: 5, per: day}]}]", sdkKey, claudeModel)})
	free, paid := p.With("X-Api-Key", sdkKey), p.With("X-Api-Key", "paid-"+sdkKey)
	hi, search := message(claudeModel, user("hi")), []object{{"type": "web_search_20250305", "name": "web_search"}}
	vendorsFile := object{"type": "document", "source": object{"type": "file", "file_id": "file_011CNha8iCJcU1wXNR6q4V8w"}}
	call := assistant([]object{{"type": "tool_use", "id": "a", "name": "f", "input": object{}}})

	for name, bad := range map[string]struct {
		client client
		body   any
		status int
		says   string
	}{
		"no key":            {p.client, hi, 401, "key"},
		"no JSON":           {free, `{"model":`, 400, "JSON"},
		"too deep":          {free, `{"x":` + strings.Repeat("[", 500), 400, "deep"},
		"too large":         {free, message(claudeModel, user(strings.Repeat("x", 2<<20))), 413, "max_request_size"},
		"a field twice":     {free, `{"model":"a","Model":"b"}`, 400, "Model"},
		"no cap":            {free, with(hi, "max_tokens", nil), 400, "max_tokens"},
		"a tool role":       {free, message(claudeModel, object{"role": "tool", "content": "x"}), 400, "messages[0].role"},
		"another model":     {paid, with(hi, "model", "claude-other"), 403, "claude-other"},
		"a tool that bills": {paid, with(hi, "tools", search), 400, "tools"},
		"a faster speed":    {paid, with(hi, "speed", "fast"), 400, "speed"},
		"its own fallbacks": {paid, with(hi, "fallbacks", "default"), 400, "fallbacks"},
		"a tool elsewhere":  {free, with(message(scripted.Model, user("hi")), "tools", search), 400, "web_search_20250305"},
		"a vendor's thread": {free, with(hi, "thread", object{"type": "continue", "previous_message_id": "msg_1"}), 400, "thread"},
		"a vendor's skill":  {free, with(hi, "container", object{"skills": []object{{"skill_id": "xlsx"}}}), 400, "skills"},
		"a call from code":  {free, with(hi, "tools", []object{{"type": "code_execution_20260120"}, {"name": "f", "allowed_callers": []string{"code_execution_20260120"}}}), 400, "allowed_callers"},
		"a vendor's file":   {free, message(claudeModel, user([]object{vendorsFile})), 404, "file_011"},
		"one in a result":   {free, message(claudeModel, user("hi"), call, user([]object{{"type": "tool_result", "tool_use_id": "a", "content": []object{vendorsFile}}})), 404, "file_011"},
	} {
		got := bad.client.Message(bad.body)
		if got.Status != bad.status || got.Get("type").Str != "error" || !strings.Contains(got.Get("error.message").Str, bad.says) {
			t.Errorf("%s: got %d %s, want %d with %q", name, got.Status, got.Body, bad.status, bad.says)
		}
	}
	wantEqual(t, "GET", free.Get(messagesPath).Want(http.StatusMethodNotAllowed).Get("type").Str, "error")
	wantEqual(t, "calls upstream", len(c.Requests())+len(c.Refusals())+len(model.Requests()), 0)
}

func TestOpenModeStillForwardsWhatOnlyAnthropicHas(t *testing.T) {
	t.Parallel()
	c := startClaude(t, scripted.Shell)
	gateway := fmt.Sprintf("- {name: gateway, base_url: %q, models: [both], headers: {Anthropic-Version: '2023-06-01'}}\n", c.URL)
	p := startProxy(t, setup{Config: c.upstreams() + gateway + fmt.Sprintf("- {name: chat, base_url: %q}\n", startModel(t, scripted.Shell).URL)})

	p.Message(with(message(claudeModel, user("hi")), "container", "container_011")).Want(http.StatusOK)
	wantEqual(t, "the container", gjson.GetBytes(c.LastRequest().Wire, "container").Str, "container_011")

	search := []object{{"type": "web_search_20250305", "name": "web_search"}}
	p.Message(with(message("both", user("hi")), "tools", search)).Want(http.StatusOK)
	wantContains(t, string(c.LastRequest().Wire), "web_search_20250305")
	refusal := p.Message(with(message(scripted.Model, user("hi")), "tools", search)).Want(http.StatusBadRequest)
	wantContains(t, refusal.Get("error.message").Str, "web_search_20250305")
}

func TestAliasesAreListedInBothFormsAndPriced(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL, Config: `
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 1}]
profiles: {default: {models: [scripted], aliases: [{name: fast, model: scripted}, {name: "claude-*", model: scripted}, {name: big, model: gpt-5}]}}`})
	anthropic := p.With("Anthropic-Version", "2023-06-01")

	wantEqual(t, "the list", p.Get("/v1/models").Get("data.#.id").Raw, `["scripted","fast"]`)
	wantEqual(t, "a page", anthropic.Get("/v1/models?limit=1").Get("[data.#.id,has_more,data.0.type]").Raw, `[["scripted"],true,"model"]`)
	wantEqual(t, "the next", anthropic.Get("/v1/models?after_id=scripted").Get("[data.#.id,has_more]").Raw, `[["fast"],false]`)
	wantEqual(t, "one", anthropic.Get("/v1/models/claude-x").Get("id").Str, "claude-x")
	if answer := p.Chat(with(completion(user("hi")), "model", "fast+notools")).Want(http.StatusOK); answer.Get("toolgate.cost_usd").Num <= 0 {
		t.Errorf("not priced as the real model: %s", answer.Body)
	}
	p.Message(message("big", user("hi"))).WantError(http.StatusForbidden, "model_not_allowed")
}
