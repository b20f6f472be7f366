package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// dearModel costs what Claude Opus once did: $1 buys 66,666 tokens in, or 13,333 out.
const dearModel = "\nmodels: [{name: scripted, input_usd_per_mtok: 15, output_usd_per_mtok: 75}]"

func TestNoCapIsSentWhereTheHoldCoversTheModelsLongestAnswer(t *testing.T) {
	t.Parallel()
	upstream := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if asked := req.Get("max_tokens").Int(); asked > 8000 {
			return scripted.Reply{Status: http.StatusRequestEntityTooLarge, Text: fmt.Sprintf(
				`{"error":{"message":"Request too large on tokens per minute (TPM): Limit 8000, Requested %d","type":"tokens","code":"rate_limit_exceeded"}}`, asked+100)}
		}
		return scripted.Say("done")
	})
	p := startProxy(t, setup{Config: plainSettings(20) + dearModel + fmt.Sprintf("\nupstreams: [{base_url: %s, vendor: groq}]", upstream.URL)})

	p.As(payerKey).Chat(with(completion(user("hi")), "model", "openai/gpt-oss-120b")).Want(http.StatusOK)
	wantEqual(t, "the number of attempts", len(upstream.Requests()), 1)
	wantEqual(t, "the cap", upstream.LastRequest().Get("max_tokens").Raw, "")

	p.As(payerKey).Ask("hi")
	if limit := upstream.LastRequest().Get("max_tokens").Int(); limit == 0 || limit > 8000 {
		t.Errorf("a model of unknown size got the cap %d, want one within the upstream's limit", limit)
	}
}

func TestACapBindsHoweverTheClientSpellsIt(t *testing.T) {
	t.Parallel()
	upstream := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		reply := scripted.Reply{Text: "done", Input: 10, Output: 900}
		if limit := req.Get("max_tokens"); limit.Exists() { // like DeepSeek, it knows no other spelling
			reply.Output = min(reply.Output, int(limit.Int()))
		}
		return reply
	})
	p := startProxy(t, setup{Upstream: upstream.URL, Config: dearModel + fmt.Sprintf(`
sandbox: {pool_size: 0}
profiles: {default: {tools: []}}
keys: [{name: payer, key: %s, budgets: [{usd: 0.02, per: total}]}, {name: short, key: %s, limits: {max_output_tokens: 50}}]`, payerKey, unlimitedKey)})

	p.As(payerKey).Chat(with(completion(user("hi")), "max_completion_tokens", 8000)).Want(http.StatusOK)
	if spent := awaitSettled(p.As(payerKey)); spent > nanos(0.02) {
		t.Errorf("%d nano-dollars are spent of $0.02", spent)
	}
	for _, c := range []struct {
		field       string
		asked, want int64
	}{{"max_tokens", 8000, 50}, {"max_completion_tokens", 8000, 50}, {"max_tokens", 20, 20}, {"seed", 1, 50}} {
		resp := p.As(unlimitedKey).Chat(with(completion(user("hi")), c.field, c.asked)).Want(http.StatusOK)
		wantEqual(t, fmt.Sprintf("the output under max_output_tokens, with %s %d", c.field, c.asked), resp.Get("usage.completion_tokens").Int(), c.want)
	}
}

func pdfOf(pages int, filler string) object {
	file := "%PDF-1.4\n" + strings.Repeat("1 0 obj <</Type /Page>> endobj\n2 0 obj <<>> stream\n"+filler+"\nendstream\n", pages)
	return object{"type": "file", "file": object{"filename": "a.pdf", "file_data": "data:application/pdf;base64," + base64.StdEncoding.EncodeToString([]byte(file))}}
}

func TestFilesStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	upstream := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if req.Prompt() == "short" {
			return scripted.Reply{Text: "done", Input: 2000, Output: 10}
		}
		return scripted.Reply{Text: "done", Input: 150_000, Output: 10}
	})
	p := startProxy(t, setup{Upstream: upstream.URL, Config: plainSettings(1) +
		"\nmodels: [{name: scripted, input_usd_per_mtok: 3, output_usd_per_mtok: 15, context_tokens: 200000}]"})
	payer := p.As(payerKey)
	long := []object{pdfOf(60, strings.Repeat("word ", 5000)), {"type": "file", "file": object{"file_id": "the-upstream's-own"}}}

	var served atomic.Int64
	var crowd sync.WaitGroup
	for i := range 16 {
		crowd.Go(func() {
			if resp, _ := payer.Try(t.Context(), http.MethodPost, chatPath, completion(user([]object{long[i%2]}))); resp.Status == http.StatusOK {
				served.Add(1)
			}
		})
	}
	crowd.Wait()
	if spent := awaitSettled(payer); spent > nanos(1) || served.Load() == 0 {
		t.Errorf("%d requests were served, for %d nano-dollars of $1", served.Load(), spent)
	}
	wantContains(t, payer.Chat(completion(user(long[:1]))).WantError(http.StatusPaymentRequired, "budget_exhausted").Body, "too large for what is left")
	payer.Chat(completion(user([]object{{"type": "text", "text": "short"}, pdfOf(1, "a letter")}))).Want(http.StatusOK)
}

func TestACallThatIsGivenUpUnseenIsChargedItsHold(t *testing.T) {
	t.Parallel()
	ctx, leave := context.WithCancel(t.Context())
	upstream := startModel(t, func(ctx context.Context, _ *scripted.Request) scripted.Reply {
		leave()
		<-ctx.Done()
		return scripted.Reply{Text: "too late", Output: 4000}
	})
	p := startProxy(t, setup{Upstream: upstream.URL, Config: dearModel + strings.Replace(plainSettings(20), "tools: []", "tools: [], limits: {retry_wait: 1ms}", 1)})
	_, _ = p.As(payerKey).Try(ctx, http.MethodPost, chatPath, with(completion(user("write")), "max_tokens", 4000))
	if spent := awaitSettled(p.As(payerKey)); spent < nanos(0.3) || spent > nanos(0.31) {
		t.Errorf("%d nano-dollars are spent, want those of 4,000 tokens", spent)
	}
}

func TestAModelThatReasonsAnswersWhileTheBudgetAffordsIt(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		text, finish, output := "the answer", "stop", int64(3000)
		if limit := (&scripted.Request{Body: body}).Get("max_tokens").Int(); limit < output {
			text, finish, output = "", "length", limit
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":%q},"finish_reason":%q}],"usage":{"prompt_tokens":10,"completion_tokens":%d}}`, text, finish, output)
	}))
	t.Cleanup(upstream.Close)
	payer := startProxy(t, setup{Upstream: upstream.URL + "/v1", Config: plainSettings(1) + dearModel}).As(payerKey)

	for range 3 { // each costs $0.225, and the first $0.10 more
		wantEqual(t, "the answer", payer.Ask("think").Text(), "the answer")
	}
	last := payer.Ask("think")
	wantEqual(t, "the finish reason once the money is short", last.Get("choices.0.finish_reason").String(), "length")
	wantContains(t, last.Get("toolgate.notices").Raw, "budget")
	if spent := awaitSettled(payer); spent > nanos(1) {
		t.Errorf("%d nano-dollars are spent of $1", spent)
	}
}

func TestAStreamedResponseIsAskedAgainToo(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		item, status, output := `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"the answer"}]}`, "completed", int64(3000)
		if limit := (&scripted.Request{Body: body}).Get("max_output_tokens").Int(); limit < output {
			item, status, output = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"cut"}`, "incomplete", limit
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"type":"response.created","response":{"id":"resp_1"}}

data: {"type":"response.output_item.added","output_index":0,"item":%[1]s}

data: {"type":"response.output_item.done","output_index":0,"item":%[1]s}

data: {"type":"response.%[2]s","response":{"id":"resp_1","status":%[2]q,"output":[%[1]s],"usage":{"input_tokens":10,"output_tokens":%[3]d}}}

`, item, status, output)
	}))
	t.Cleanup(upstream.Close)
	payer := startProxy(t, setup{Config: plainSettings(1) + dearModel + fmt.Sprintf("\nupstreams: [{base_url: %s/v1, api: responses}]", upstream.URL)}).As(payerKey)

	answer := payer.Respond(with(asking("think"), "stream", true))
	wantInOrder(t, eventsIn(answer.Body))
	wantEqual(t, "the answer", answer.Said(), "the answer")
	wantEqual(t, "the status", answer.Final().Get("status").Str, "completed")
	wantEqual(t, "the reasoning that was cut, and could not be sent back", answer.Final().Get("output.0.encrypted_content").Raw, "")
}

func TestAModelThatPassesItsLongestAnswerGetsACap(t *testing.T) {
	t.Parallel()
	upstream := startModel(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Reply{Text: "done", Output: 900}
	})
	payer := startProxy(t, setup{Upstream: upstream.URL, Config: plainSettings(20) +
		"\nmodels: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 4, max_output_tokens: 500}]"}).As(payerKey)
	for _, want := range []string{"", "500"} {
		payer.Ask("hi")
		wantEqual(t, "the cap", upstream.LastRequest().Get("max_tokens").Raw, want)
	}
}

func TestAToolsPicturesAreHeld(t *testing.T) {
	t.Parallel()
	names := []string{"a.png", "b.png", "c.png", "d.png"}
	var looks []scripted.Call
	for _, name := range names {
		looks = append(looks, scripted.Tool("read_file", scripted.Args{"path": name}))
	}
	upstream := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		reply := scripted.Say("seen")
		if req.Round() == 0 {
			reply = scripted.Do(looks...)
		}
		reply.Input, reply.Output = 10+4500*len(picturesIn(req.Body)), 1
		return reply
	})
	p := startProxy(t, setup{Upstream: upstream.URL, Config: fmt.Sprintf(`
keys: [{name: payer, key: %s, tools: [files], budgets: [{tokens: 16000, per: total}]}]`, payerKey)})
	payer := p.As(payerKey).With("X-Toolgate-Session", "s")
	picture, _ := base64.StdEncoding.DecodeString(strings.SplitN(pictureURL(8, 8), ",", 2)[1])
	for _, name := range names {
		payer.Do(http.MethodPut, "/v1/sessions/s/files/"+name, picture)
	}

	answer := payer.Chat(completion(user("look"))).Want(http.StatusOK)
	wantEqual(t, "why it stopped", answer.Get("toolgate.stopped").Str, "budget")
	wantEqual(t, "the calls that were made", len(upstream.Requests()), 1)
}

func TestAPromptIsCountedBeforeItIsRefused(t *testing.T) {
	t.Parallel()
	brief := scripted.Script(func(context.Context, *scripted.Request) scripted.Reply { return scripted.Say("done") })
	prose := func(kB int) string { return strings.Repeat("word ", kB*200) }
	start := func(t *testing.T, api string, upstream http.Handler) client {
		t.Parallel()
		server := httptest.NewServer(upstream)
		t.Cleanup(server.Close)
		return startProxy(t, setup{Config: plainSettings(1) + dearModel + fmt.Sprintf("\nupstreams: [{base_url: %s/v1, api: %s}]", server.URL, api)}).As(payerKey)
	}
	for api, upstream := range map[string]http.Handler{"messages": scripted.NewAnthropic(brief), "responses": scripted.Responses(brief)} {
		t.Run("by the route for "+api, func(t *testing.T) { start(t, api, upstream).Ask(prose(70)) })
	}
	t.Run("without a route", func(t *testing.T) {
		payer := start(t, "chat", brief)
		refusal := payer.Chat(completion(user(prose(70)))).WantError(http.StatusPaymentRequired, "budget_exhausted")
		wantContains(t, refusal.Body, "too large for what is left")

		picture := object{"type": "image_url", "image_url": object{"url": "https://example.com/a.png", "detail": "low"}}
		payer.Chat(completion(user([]object{picture, picture, picture, picture, picture, picture}))).Want(http.StatusOK)

		payer.Ask(prose(50))
		payer.Chat(completion(user(prose(50)), assistant("done"), user(prose(20)))).Want(http.StatusOK)
	})
}

func TestAMinutesBudgetThatIsUsedUpIsARateLimit(t *testing.T) {
	t.Parallel()
	for _, budget := range []string{"tokens: 500", "usd: 0.002"} {
		payer := startProxy(t, setup{Upstream: startTill(t).URL, Config: payerConfig("", "budgets: [{"+budget+", per: minute}]")}).As(payerKey)
		var resp response
		testenv.Eventually(t, "a refusal", func() bool {
			resp = payer.Chat(completion(user("go")))
			return resp.Status != http.StatusOK
		})
		resp.WantError(http.StatusTooManyRequests, "rate_limit_exceeded")
		if wait, _ := strconv.Atoi(resp.Header.Get("Retry-After")); wait < 1 || wait > 60 || resp.Header.Get("X-Should-Retry") != "" {
			t.Errorf("%s: the headers are %v", budget, resp.Header)
		}
	}
}

func TestAForwardedRouteKeepsToTheListOfModels(t *testing.T) {
	t.Parallel()
	var reached atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			reached.Add(1)
		}
		_, _ = io.WriteString(w, "{}")
	}))
	t.Cleanup(upstream.Close)
	p := startProxy(t, setup{Upstream: upstream.URL + "/v1", Config: fmt.Sprintf(`
sandbox: {pool_size: 0}
keys: [{name: payer, key: %s, models: [cheap], forward_routes: [/v1/completions]}]`, payerKey)})
	payer := p.As(payerKey)

	const multipart = "multipart/form-data; boundary=b"
	form := func(model string) string {
		return "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n" + model + "\r\n--b--\r\n"
	}
	utf16 := func(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	const dear = `{"model":"dear"}`
	for name, c := range map[string]struct{ kind, query, body string }{
		"plain":              {body: dear},
		"a byte order mark":  {body: "\ufeff" + dear},
		"spaces":             {body: strings.Repeat(" \n", 5000) + dear},
		"UTF-16":             {body: utf16(dear)},
		"a second name":      {body: `{"model":"dear","model":"cheap"}`},
		"another case":       {body: `{"model":"cheap","Model":"dear"}`},
		"a list of names":    {body: `{"model":["dear"]}`},
		"a list of requests": {body: "[" + dear + "]"},
		"models to fall to":  {body: `{"model":"cheap","models":["dear"]}`},
		"another media type": {kind: "text/plain", body: dear},
		"a form":             {kind: "application/x-www-form-urlencoded", body: "model=dear"},
		"a form with files":  {kind: multipart, body: form("dear")},
		"JSON before a form": {kind: multipart, body: dear + "\r\n" + form("cheap")},
		"the query":          {query: "?model=dear", body: "{}"},
	} {
		sender := payer
		if c.kind != "" {
			sender = payer.With("Content-Type", c.kind)
		}
		if resp := sender.Post("/v1/completions"+c.query, c.body); resp.Status != http.StatusForbidden && resp.Status != http.StatusBadRequest {
			t.Errorf("%s: got %d %s", name, resp.Status, resp.Body)
		}
	}
	wantEqual(t, "the requests that reached the upstream", reached.Load(), 0)
	payer.Post("/v1/completions", "\ufeff  "+`{"model":"cheap"}`).Want(http.StatusOK)
	payer.With("Content-Type", multipart).Post("/v1/completions", form("cheap")).Want(http.StatusOK)

	wantContains(t, payer.Post("/v1/images/generations", "{}").WantError(http.StatusNotFound, "unknown_route").Body, "forward_routes", "unmetered")
	report, _ := p.Run("doctor", "--config", p.ConfigFile, "--upstream", upstream.URL+"/v1")
	wantContains(t, report, "warn  budgets", "unmetered", "completions")
}
