package upstream

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
	"toolgate/internal/upstream/texttools"
)

// A plan is the request of one attempt: the Call's, put into the upstream's dialect.
type plan struct {
	codec.Call
	codec    codec.Codec
	encoding codec.Encoding

	closing    bool // no call may come of it
	formatHeld bool // the JSON format is left for a last call
	withdrawn  bool
	workspace  bool // the proxy has tools here, so attachments are files too
	cap        outputCap

	form   *texttools.Form // if the tools go by text
	forced bool            // and the model was told to call one

	realNames map[string]string // of tools, by the names sent
	notices   []string
}

// plan makes the next attempt's request. Where the protocol is the proxy's own
// choice and lacks what a chat client needs, the client's is spoken instead.
func (s *series) plan() (*plan, error) {
	p, err := s.planIn("")
	if err != nil && s.Request.API() == chat.Completions {
		return s.planIn(chat.Completions)
	}
	return p, err
}

// planIn takes the given protocol unless the settings or the upstream ask for another.
func (s *series) planIn(api chat.API) (*plan, error) {
	d := s.dialect
	p := &plan{Call: codec.Call{Request: s.Request.Clone(), Server: s.target.server, OwnTools: s.OwnTools, Learned: d.learned}}
	p.closing = p.OwnTools > 0 && p.ToolChoice.Mode == "none"
	p.workspace = p.OwnTools > 0
	s.planTools(p)
	p.codec = s.target.codecFor(p.API(), cmp.Or(d.api(p.Request), api))
	if len(d.refusedOptions) > 0 {
		p.Delete(d.refusedOptions...)
		p.notice("%s does not take %s, so that was left out.", p.Model, strings.Join(d.refusedOptions, ", "))
	}
	s.planSignatures(p)
	s.planMedia(p)
	if s.byText() && len(p.Tools) > 0 {
		if err := p.describeTools(); err != nil {
			return nil, err
		}
	}
	p.mendHistory(d)
	return p, p.encode()
}

func (s *series) planTools(p *plan) {
	if s.byText() {
		s.planTextTools(p)
		return
	}
	d := s.dialect
	switch formatClashes := p.WantsJSON && d.has(formatApart); {
	case p.OwnTools == 0:
	case d.has(noTools):
		if s.WithoutTools != nil {
			p.Messages = s.WithoutTools()
		}
		p.withdrawn = true
		p.dropTools(p.Tools[:len(p.Tools)-p.OwnTools])
	case p.closing && d.has(closeWithoutTools), formatClashes && (p.closing || s.formatDue):
		p.dropTools(nil)
	case formatClashes:
		p.formatHeld = true
		p.Delete("response_format")
	}
	p.shedTools()
	if d.has(plainSchemas) {
		p.editOwnTools(simplifyTool)
	}
	if len(d.refusedKeywords) > 0 {
		p.editOwnTools(func(t chat.Tool) chat.Tool { return withoutKeywords(t, d.refusedKeywords) })
	}
	p.mapNames(d.has(strictNames))
}

// dropTools keeps only the given tools of the client's.
func (p *plan) dropTools(kept []chat.Tool) {
	p.Tools, p.OwnTools = kept, 0
	if len(kept) == 0 {
		p.Messages = chat.Flatten(p.Messages)
		p.Delete("tool_choice", "parallel_tool_calls")
	} else if p.ToolChoice.Name != "" && !p.offers(p.ToolChoice.Name) {
		p.Delete("tool_choice")
	}
}

func (p *plan) offers(name string) bool {
	return slices.ContainsFunc(p.Tools, func(t chat.Tool) bool { return t.Name == name })
}

func (p *plan) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.notices, text) {
		p.notices = append(p.notices, text)
	}
}
