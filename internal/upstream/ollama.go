package upstream

import (
	"context"
	"net/http"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/trim"
)

// Window returns the context window, in tokens, that an upstream has said a model has, or 0.
//
// Most tell only by refusing a call. Ollama never refuses, but drops old
// messages without a word, so it is asked.
func (r *Router) Window(ctx context.Context, upstream, model string) int {
	t, e := topic{upstream: upstream, model: model}, r.named(upstream)
	k := r.memory.recall(t)
	if k.window > 0 || e == nil || !e.ollama.Load() || time.Since(k.asked) < time.Minute {
		return k.window
	}
	window := e.askOllama(ctx, model)
	r.memory.update(t, func(k *knowledge) { k.window, k.asked = window, time.Now() })
	return window
}

var numCtx = pattern(`num_ctx\s+(\d+)`)

// askOllama takes the window of the loaded model, else the one that its Modelfile sets.
func (e *endpoint) askOllama(ctx context.Context, model string) int {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	loaded, _ := e.fetch(ctx, outgoing{method: http.MethodGet, target: e.root() + "/api/ps"})
	for entry := range loaded.Get("models").Items() {
		name, window := entry.Get("name").Text(), entry.Get("context_length").Int()
		if window > 0 && (name == model || name == model+":latest") {
			return window
		}
	}
	return findNumber(numCtx(), e.showOllama(ctx, model).Get("parameters").Text())
}

// showOllama returns what Ollama tells of a model, or nil.
func (e *endpoint) showOllama(ctx context.Context, model string) rawjson.Value {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	shown, _ := e.fetch(ctx, outgoing{method: http.MethodPost, target: e.root() + "/api/show", contentType: "application/json",
		render: func(dst []byte) []byte { return append(dst, rawjson.Build("model", model)...) }})
	return shown
}

// watchForSilentCuts gives a notice when an upstream counted far fewer tokens than it was sent.
func (s *series) watchForSilentCuts(p *plan, reply *chat.Reply) {
	if string(reply.Field("system_fingerprint")) == `"fp_ollama"` {
		s.target.ollama.Store(true)
	}
	ollama, counted := s.target.ollama.Load(), int(reply.Usage.Input)
	if ollama && !s.router.memory.recall(s.topic.general()).loaded {
		s.router.memory.update(s.topic.general(), func(k *knowledge) { k.loaded, k.asked = true, time.Time{} })
	}
	if !ollama && !nearUsualWindow(counted) || reply.Usage.Estimated {
		return
	}
	textBytes, _ := p.Weight()
	if sent := trim.Estimate(textBytes, 0); sent > 2*counted && sent > 2048 {
		p.notice("The upstream %q counted %d of about %d prompt tokens, so it has probably dropped messages. For Ollama, raise OLLAMA_CONTEXT_LENGTH.",
			s.target.Name, counted, sent)
	}
}

// nearUsualWindow recognises Ollama behind a gateway, by a count just within one of its default windows.
func nearUsualWindow(tokens int) bool {
	return tokens > 1900 && tokens <= 2048 || tokens > 3800 && tokens <= 4096
}
