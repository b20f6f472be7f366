package run

import (
	"context"
	"errors"
	"math"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/upstream"
	"toolgate/internal/weight"
)

// unseenRate is the tokens a second at which a model is taken to write where no hold bounds it.
const unseenRate = 300

// Spending is what upstream calls have used.
type Spending struct {
	Usage    chat.Usage    `json:"usage"`
	Cost     budgets.Money `json:"cost"`
	Unpriced bool          `json:"unpriced,omitempty"` // Cost leaves out one whose price is unknown
	Served   bool          `json:"-"`                  // one of them was answered
}

func (s *Spending) add(more Spending) {
	s.Usage.Add(more.Usage)
	s.Cost += more.Cost
	s.Unpriced = s.Unpriced || more.Unpriced
	s.Served = s.Served || more.Served
}

// Tokens returns the usage as events have it.
func (s Spending) Tokens() event.Tokens {
	u := s.Usage
	return event.Tokens{Input: u.Input, CachedInput: u.CachedInput, CacheWrite: u.CacheWrite, Output: u.Output, Reasoning: u.Reasoning}
}

// A Meter holds and settles each of one request's upstream calls, and adds them up.
type Meter struct {
	Spent Spending
	// OnBalances, if set, is told of the caller's budgets after each hold and settle.
	OnBalances func(*Balances)

	runner    *Runner
	scope     *event.Scope
	request   *budgets.Request
	model     string // as the request names it
	route     string // the upstream that serves it
	maxOutput int    // the profile's

	// These describe the calls to come.
	operation string
	round     int
	toolsHash string
	patient   bool // they wait for money that is only held

	last heldCall

	// known is the latest input that an upstream counted, with all that was added since.
	known struct {
		of    use
		input int64
		bound int64 // on the messages that input stands for
	}
	earlier   Spending // by the requests that led the run before
	thisRound Spending
}

// NewMeter begins the account of a request that calls an upstream without a run. The caller must End it.
func (r *Runner) NewMeter(c *Caller, operation, model string) *Meter {
	return r.newMeter(c, new(c.scope()), operation, model)
}

func (r *Runner) newMeter(c *Caller, scope *event.Scope, operation, model string) *Meter {
	route, _ := c.Router.Route(model)
	request := r.Ledger.Begin(account.Of(c.Key, c.User))
	request.ID = c.RequestID
	return &Meter{
		runner: r, scope: scope, request: request, operation: operation,
		model: model, route: route, maxOutput: c.Key.Profile.Limits.MaxOutputTokens,
	}
}

func (m *Meter) sendBalances() {
	if all := m.request.Balances(); len(all) > 0 && m.OnBalances != nil {
		m.OnBalances(&Balances{all})
	}
}

// Settle replaces the hold with what the call cost.
func (m *Meter) Settle(ctx context.Context, outcome upstream.Outcome) {
	spent, used := Spending{Usage: outcome.Usage, Served: outcome.Err == nil}, budgets.Usage{}
	if outcome.Refused {
		m.last.hold.Release(ctx)
	} else {
		used = m.last.hold.Charged(m.usageOf(outcome))
		spent.Usage.Input, spent.Usage.Output = used.Input, used.Output
		spent.Cost, spent.Unpriced = m.last.hold.Settle(ctx, used), m.last.call.Model.Unpriced(used)
	}
	m.Spent.add(spent)
	m.thisRound.add(spent)
	m.learn(outcome, used)
	m.sendBalances()
	m.emitCall(ctx, outcome, spent, m.last.call.Model.PriceOf(used))
}

// usageOf takes an unstreamed call that was given up to have written all that it
// held: the upstream may well have gone on to its end, and bills for that.
func (m *Meter) usageOf(outcome upstream.Outcome) budgets.Usage {
	u := outcome.Usage
	if ended := OutcomeOf(outcome); u.Estimated && !m.last.streamed && !m.last.call.NoOutput && (ended == "cancelled" || ended == "timeout") {
		u.Output = max(u.Output, int64(outcome.Duration.Seconds()*unseenRate))
		if m.request.Bounded() {
			u.Output = math.MaxInt64
		}
	}
	return budgets.Usage{
		Input: u.Input, CachedInput: u.CachedInput, CacheWrite: u.CacheWrite, CacheWriteHour: u.CacheWriteHour, AudioInput: u.AudioInput,
		Output: u.Output, Reasoning: u.Reasoning, AudioOutput: u.AudioOutput, ImageOutput: u.ImageOutput, Searches: u.Searches,
		ServiceTier: u.ServiceTier, CostUSD: u.CostUSD, Estimated: u.Estimated,
	}
}

func (m *Meter) emitCall(ctx context.Context, outcome upstream.Outcome, spent Spending, price budgets.Price) {
	call := event.LLMCall{
		Operation:       m.operation,
		Upstream:        outcome.Upstream,
		UpstreamRequest: outcome.RequestID,
		Model:           m.last.call.Model.Name,
		Round:           m.round,
		Tokens:          spent.Tokens(),
		Prices:          event.Prices{Input: price.Input.Dollars(), CachedInput: price.CachedInput.Dollars(), CacheWrite: price.CacheWrite.Dollars(), Output: price.Output.Dollars()},
		CostUSD:         spent.Cost.Dollars(),
		Estimated:       outcome.Usage.Estimated,
		Unpriced:        spent.Unpriced,
		ServiceTier:     outcome.Usage.ServiceTier,
		ToolsHash:       m.toolsHash,
		Finish:          outcome.Finish,
		Duration:        outcome.Duration,
		Outcome:         OutcomeOf(outcome),
	}
	if outcome.Err != nil {
		call.Error = outcome.Err.Error()
	}
	_ = m.runner.Events.Emit(ctx, *m.scope, call)
}

// endRound notes the messages that a round adds to the input, and returns what the round used.
// Messages only refer to their pictures, so a round that has any leaves the input unknown.
func (m *Meter) endRound(added []chat.Message, pictures bool) Spending {
	if pictures {
		m.known.of = use{}
	} else if m.request.Bounded() {
		more := weight.Of(m.last.call.Model, added).Tokens
		m.known.input += more
		m.known.bound += more
	}
	used := m.thisRound
	m.thisRound = Spending{}
	return used
}

// total is what the whole run has used, whichever request paid.
func (m *Meter) total() Spending {
	total := m.earlier
	total.add(m.Spent)
	return total
}

// End frees the request's place among concurrent ones. Ending twice is harmless.
func (m *Meter) End() { m.request.End() }

// OutcomeOf names how an upstream call ended: ok, cancelled, timeout, refused or error.
func OutcomeOf(outcome upstream.Outcome) string {
	failure, isUpstreams := errors.AsType[*chat.Error](outcome.Err)
	switch {
	case outcome.Err == nil:
		return "ok"
	case !isUpstreams:
		return "cancelled"
	case failure.Code == "upstream_timeout":
		return "timeout"
	case outcome.Refused && failure.Status < 500:
		return "refused"
	default:
		return "error"
	}
}
