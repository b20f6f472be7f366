package upstream

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/texttools"
)

// propsLife is short, since llama.cpp is often restarted with another model.
const propsLife = time.Minute

// ignoresTools reports whether the upstream is llama.cpp with a chat template that
// has no tools. It takes them without a word, and the model never sees them.
func (s *series) ignoresTools(ctx context.Context) bool {
	if !s.target.llama.Load() || !s.target.findsOutAboutTools() || len(s.Request.Tools) == 0 || s.Request.N > 1 {
		return false
	}
	k := s.router.memory.recall(s.topic.general())
	if time.Since(k.propsAsked) <= propsLife {
		return k.toolless
	}
	toolless, told := s.target.askProps(ctx, s.Request.Model)
	if told || ctx.Err() == nil {
		s.router.memory.update(s.topic.general(), func(k *knowledge) { k.toolless, k.propsAsked = toolless, time.Now() })
	}
	return toolless
}

// askProps asks llama.cpp whether a model's chat template lacks tools.
func (e *endpoint) askProps(ctx context.Context, model string) (toolless, told bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	props, err := e.fetch(ctx, outgoing{method: http.MethodGet, target: e.root() + "/props?model=" + url.QueryEscape(model)})
	return string(props.Get("chat_template_caps", "supports_tools")) == "false", err == nil
}

// watchForLlama looks for signs of llama.cpp in a reply without calls, whose model may never have seen the tools.
func (s *series) watchForLlama(p *plan, reply *chat.Reply) {
	if reply.Field("timings") != nil && s.Pin == "" || texttools.InventsResult(p.Messages, reply.Text) {
		s.target.llama.Store(true)
	}
}
