package run

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/retry"
	"toolgate/internal/upstream"
	"toolgate/internal/weight"
)

const (
	// framingBytes covers what a round adds to the input beyond its messages, such as a reminder.
	framingBytes = 512
	// longestWait is for the reset of a minute's budget. No run waits for a longer window.
	longestWait = time.Minute + time.Second
	// longPrompt is the bound on a call's input above which its count is worth remembering.
	longPrompt = 2000
)

// A heldCall is what the meter knows of the latest call.
type heldCall struct {
	call     budgets.Call
	hold     *budgets.Hold
	streamed bool
	digest   weight.Digest // of its input; zero if its count is not to be remembered
	cut      bool          // it ran into a cap that only a budget's size had set
	overran  bool          // see precedent
}

// priceOn returns a model as an upstream sells it now.
func (m *Meter) priceOn(upstream, model string) budgets.Model {
	return m.runner.Prices.Find(upstream, model, upstream != m.route)
}

// Hold reserves the worst case of a chat call.
func (m *Meter) Hold(ctx context.Context, a upstream.Attempt) (maxOutput int, err error) {
	call := budgets.Call{Model: m.priceOn(a.Upstream, a.Model), MaxOutput: a.Request.MaxOutput, N: a.Request.N, Uncapped: true}
	limit := m.limitOutput(&call)
	m.last = heldCall{streamed: a.Request.Stream}
	if m.request.Bounded() {
		m.weigh(ctx, &call, a)
	} else {
		call.Input = call.Model.InputBound(a.Request.Weight())
	}
	err = m.reserve(ctx, call)
	m.request.Count = nil
	if err != nil {
		return 0, err
	}
	return cmp.Or(m.last.hold.MaxOutput, limit), nil
}

// limitOutput holds call to the profile's max_output_tokens, and returns the cap that this takes, or 0.
func (m *Meter) limitOutput(call *budgets.Call) int {
	switch limit := m.maxOutput; {
	case limit == 0:
		return 0
	case call.MaxOutput > 0:
		call.MaxOutput = min(call.MaxOutput, limit)
		return call.MaxOutput
	default:
		call.Model.MaxOutputTokens, call.Uncapped = min(cmp.Or(call.Model.MaxOutputTokens, limit), limit), false
		return call.Model.MaxOutputTokens
	}
}

// weigh bounds the call's input, and readies a count for the case that the bound finds no room.
func (m *Meter) weigh(ctx context.Context, call *budgets.Call, a upstream.Attempt) {
	model, bound := call.Model, weight.OfRequest(call.Model, a.Request)
	call.Input, call.Audio, call.HourCache = bound.Tokens, bound.Audio, bound.HourCache
	messages := bound.Tokens - int64(a.Request.Overhead())
	if m.known.of == m.use(model) { // the messages can also grow within a round, as when tools move into the prompt
		call.Input = min(call.Input, m.known.input+max(messages-m.known.bound, 0))
	}
	m.known.bound = messages
	if call.Input <= longPrompt {
		return
	}

	digests := weight.Digests(m.scope.Key, model, a.Request)
	if len(digests) > 0 && !bound.Opaque {
		m.last.digest = digests[len(digests)-1]
	}
	count := func(ctx context.Context) int64 {
		if tokens, ok := a.Count(ctx); ok {
			return tokens + tokens/50 + framingBytes // vendors call their counts estimates
		}
		if tokens, ok := m.runner.counts.Bound(model, a.Request, digests); ok {
			return tokens + framingBytes
		}
		return 0
	}
	if call.Input < model.MostInput() {
		m.request.Count = count
	} else { // a whole window would find room only by keeping other calls waiting
		call.Input = min(call.Input, cmp.Or(count(ctx), call.Input))
	}
}

// HoldInput reserves the worst case of a call that reads so many bytes, and
// writes no tokens. It first gives back the hold for an upstream that has refused.
func (m *Meter) HoldInput(ctx context.Context, upstream string, textBytes int) error {
	if m.last.hold != nil {
		m.last.hold.Release(ctx)
	}
	model := m.priceOn(upstream, m.model)
	return m.reserve(ctx, budgets.Call{Model: model, Input: model.InputBound(textBytes, 0), NoOutput: true})
}

// admit counts the request and checks that it could pay for a call, without making one.
func (m *Meter) admit(ctx context.Context) error {
	if err := m.reserve(ctx, budgets.Call{Model: m.priceOn(m.route, m.model)}); err != nil {
		return err
	}
	m.last.hold.Release(ctx)
	return nil
}

func (m *Meter) reserve(ctx context.Context, call budgets.Call) (err error) {
	if m.request.Bounded() {
		p := m.runner.precedents.of(m.use(call.Model))
		call.Surcharge, call.Roomy, call.Uncapped = p.surcharge, p.roomy, call.Uncapped && !p.overran
		m.last.overran = p.overran
	}
	m.last.call, m.request.Upstream = call, call.Model.Upstream
	for {
		m.last.hold, err = m.request.Reserve(ctx, call)
		m.sendBalances()
		limited, passes := errors.AsType[*budgets.RateLimitError](err)
		if !passes || !m.patient || limited.RetryAfter > longestWait {
			return err
		}
		if err := retry.Sleep(ctx, limited.RetryAfter); err != nil {
			return err
		}
	}
}

func (m *Meter) use(model budgets.Model) use {
	return use{m.scope.Key, model.Upstream, model.Name, model.Price}
}

// learn keeps what the latest call has shown, for the holds of those that follow.
func (m *Meter) learn(outcome upstream.Outcome, used budgets.Usage) {
	last, of := &m.last, m.use(m.last.call.Model)
	m.known.of = use{}
	if outcome.Err != nil || used.Estimated || !m.request.Bounded() {
		return
	}
	m.known.of, m.known.input = of, used.Input+used.Output+framingBytes
	if last.digest != 0 {
		m.runner.counts.Remember(last.digest, used.Input)
	}

	next := precedent{surcharge: last.call.Excess(used), roomy: last.call.Roomy}
	asGuess := last.hold.Charged(budgets.Usage{Output: used.Output, Estimated: true}) // which is never more than was held
	next.overran = last.overran || asGuess.Output < used.Output
	limit := int64(last.hold.MaxOutput)
	last.cut = outcome.Finish == "length" && last.call.MaxOutput == 0 && limit > 0 && used.Output >= limit-limit/10
	switch {
	case last.cut:
		next.roomy = math.MaxInt32
	case next.roomy == math.MaxInt32 && outcome.Finish != "length":
		next.roomy = int(min(2*used.Output, math.MaxInt32-1))
	}
	// What the guarantee rests on must not run out while the key is in use.
	if next.surcharge > 0 || next.overran || next != (precedent{surcharge: last.call.Surcharge, roomy: last.call.Roomy}) {
		m.runner.precedents.set(of, next)
	}
}

// affordsMore reports whether the latest call said nothing for want of room, and
// the budgets could pay for at least twice as much. Models that reason do that.
func (m *Meter) affordsMore(reply *chat.Reply) bool {
	if !m.last.cut || reply.Message.Text() != "" || m.last.streamed && reply.Message.HasCalls() {
		return false
	}
	call := m.last.call
	call.Input, call.Roomy = min(call.Input, m.known.input), math.MaxInt32
	return m.request.Affords(call) >= 2*m.last.hold.MaxOutput
}
