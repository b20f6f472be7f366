package upstream

import (
	"strconv"

	"toolgate/internal/chat"
)

// leastOutput is the lowest cap that is worth asking for. With less room, the history must shrink.
const leastOutput = 256

// An outputCap is what the proxy did to an attempt's cap.
type outputCap struct {
	asked   int    // by the client; 0 for none
	free    bool   // the client did not choose it for this API and model, so it may be respelled and lowered
	spelled bool   // the proxy added max_tokens
	reason  string // why it is below what was asked, for people
}

// limitOutput applies the lowest of the caps. It never raises the client's.
func (s *series) limitOutput(p *plan, held int) {
	p.cap = outputCap{asked: p.MaxOutput, free: p.MaxOutput == 0 || p.Source != nil || s.target.model != ""}
	limit := p.MaxOutput
	lower := func(to int, reason string) {
		if to > 0 && (limit == 0 || to < limit) {
			limit, p.cap.reason = to, reason
		}
	}
	lower(held, "that the budget held for it")
	lower(s.outputCap, "left in the model's context")
	if limit == 0 {
		lower(p.codec.Protocol().DefaultCap, "that are asked for when a request sets no cap")
	}
	if p.cap.free && limit > 0 {
		lower(s.dialect.maxOutput, "that the model can write")
		lower(s.roomForOutput(p), "left in the model's context")
	}
	if perMinute := s.dialect.perMinute; p.cap.free && perMinute > 0 {
		lower(max((perMinute-estimateInput(p.Request))/2, leastOutput), "that the upstream's rate limit allows")
	}
	if p.cap.reason != "" || limit > 0 && (held > 0 || p.cap.free) {
		s.spellCap(p, limit, held > 0)
	}
}

// spellCap keeps the client's spelling. Some upstreams ignore max_completion_tokens,
// so a cap that a budget depends on also goes as max_tokens, until that is refused.
func (s *series) spellCap(p *plan, limit int, binding bool) {
	if p.cap.free {
		p.Delete("max_tokens", "max_completion_tokens")
	}
	if s.dialect.has(completionTokens) {
		p.LimitOutput(limit, "max_completion_tokens")
		return
	}
	missing := p.Field("max_tokens") == nil
	p.LimitOutput(limit, "max_tokens")
	if completion := p.Field("max_completion_tokens"); missing && completion != nil && binding && !p.Server.OpenAI() {
		p.Set("max_tokens", completion)
	}
	p.cap.spelled = missing && p.Field("max_tokens") != nil
}

// noticeCut says so when an answer ran into a cap that the client did not set.
func (p *plan) noticeCut(reply *chat.Reply) {
	if p.cap.reason != "" && reply.Truncated() {
		p.notice("The answer was cut off at the %d output tokens %s.", p.MaxOutput, p.cap.reason)
	}
}

var (
	looseNumber = pattern(`(?:^|[^\w.-])(\d{3,7})\b`)
	minuteLimit = pattern(`(?i)limit:? (\d[\d,]*)`)
	requested   = pattern(`(?i)requested:? ~?(\d[\d,]*)`)
)

// noteMaxOutput takes the highest number in the message that is below the cap that was sent.
func noteMaxOutput(d *dialect, p *plan, f *failure) bool {
	limit := 0
	for _, match := range looseNumber().FindAllStringSubmatch(f.message, -1) {
		if n, _ := strconv.Atoi(match[1]); n < p.MaxOutput && n > limit {
			limit = n
		}
	}
	if limit < leastOutput || limit == f.status {
		return false
	}
	if f.says("(exclusive)") {
		limit--
	}
	d.maxOutput = limit
	return true
}

// notePerMinute takes a limit that this call alone exceeds, by its cap and not by its prompt.
func notePerMinute(d *dialect, p *plan, f *failure) bool {
	limit, wanted := findNumber(minuteLimit(), f.message), findNumber(requested(), f.message)
	prompt := estimateInput(p.Request)
	if p.MaxOutput > 0 && wanted > p.MaxOutput {
		prompt = wanted - p.MaxOutput
	}
	if wanted <= limit || limit == d.perMinute || prompt+leastOutput > limit {
		return false
	}
	d.perMinute = limit
	return true
}
