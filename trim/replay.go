package trim

import "slices"

const (
	highPercent = 80 // of the window: trimming starts above this
	lowPercent  = 50 // and goes down to this
	stepPercent = 15 // where it cannot, the history may grow by this before the next try
	newest      = 8  // messages that stay whole if they fit
)

// A plan is what has been decided about a history so far.
type plan struct {
	Options
	original []Message
	messages []Message // with the shrunk ones replaced
	roles    []role
	shrunk   []bool
	dropped  []bool
	groups   []*group // from the oldest that is not dropped

	length     int // how many messages have arrived
	total      int // their tokens, as trimmed
	unshrunk   int // the oldest message that shrink has not looked at
	summarised bool
}

// replay lets the history arrive a round at a time. Each decision rests only on
// the messages up to then, so a longer history repeats those of a shorter one.
func replay(messages []Message, o Options) *plan {
	n := len(messages)
	p := &plan{
		Options: o, original: messages, messages: slices.Clone(messages), total: o.scaled(o.Reserved),
		roles: make([]role, n), shrunk: make([]bool, n), dropped: make([]bool, n),
	}
	for i, m := range messages {
		p.roles[i] = roleOf(m)
	}
	p.groups = outline(messages, p.roles, o.CutClient)

	for trigger := o.share(highPercent); p.length < n; {
		latest := p.length
		p.admitRound()
		if p.total > trigger {
			p.trim(latest)
			trigger = min(max(o.share(highPercent), p.total+o.share(stepPercent)), o.Window)
		}
	}
	return p
}

// admitRound lets in the next message, with its results if it has any.
func (p *plan) admitRound() {
	for first := p.length; p.length < len(p.messages) && (p.length == first || p.roles[p.length] == roleResult); p.length++ {
		p.total += p.tokens(p.messages[p.length])
	}
}

// trim gives up what is old to reach the low mark, and what is new only to fit
// at all. The messages from latest on have just arrived.
func (p *plan) trim(latest int) {
	old := min(p.length-newest, latest)
	p.shrink(old, p.share(lowPercent))
	p.drop(old, p.share(lowPercent))

	p.shrink(latest, p.Window)
	p.drop(latest, p.Window)
	p.shrink(p.length, p.Window)
}

// shrink shortens results before the index end, oldest first, down to target tokens.
func (p *plan) shrink(end, target int) {
	for ; p.unshrunk < end && p.total > target; p.unshrunk++ {
		i := p.unshrunk
		m := p.messages[i]
		if p.roles[i] != roleResult || p.dropped[i] || !m.Own && !p.CutClient {
			continue
		}
		if short, ok := shorten(m); ok {
			p.total += p.tokens(short) - p.tokens(m)
			p.messages[i], p.shrunk[i] = short, true
		}
	}
}

// drop leaves out groups before the index end, oldest first, down to target tokens.
func (p *plan) drop(end, target int) {
	for _, g := range p.groups {
		if p.total <= target || g.last() >= end {
			break
		}
		if g.dropped || g.keptUntil >= p.length {
			continue
		}
		if !p.summarised {
			p.summarised, p.total = true, p.total+p.scaled(Estimate(maxSummaryBytes, 0))
		}
		g.dropped = true
		for _, i := range g.members {
			p.dropped[i], p.total = true, p.total-p.tokens(p.messages[i])
		}
	}
	for len(p.groups) > 0 && p.groups[0].dropped {
		p.groups = p.groups[1:]
	}
}

func (p *plan) result() Result {
	var r Result
	var gone []Message
	for i, m := range p.messages {
		r.ClientCut = r.ClientCut || !m.Own && (p.dropped[i] || p.shrunk[i])
		if p.dropped[i] {
			gone = append(gone, p.original[i])
			continue
		}
		if p.shrunk[i] {
			r.Shrunk++
		}
		r.Messages = append(r.Messages, m)
	}
	r.Dropped = len(gone)
	if r.Dropped > 0 {
		r.Messages = withNote(r.Messages, summarise(gone))
	}
	r.After = p.scaled(p.Reserved)
	for _, m := range r.Messages {
		r.After += p.tokens(m)
	}
	return r
}
