package run

import (
	"context"
	"errors"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/retry"
	"toolgate/internal/upstream"
)

const (
	// framingBytes covers what a round adds to the input beyond its messages, such as a reminder.
	framingBytes = 512
	// longestWait is for the reset of a minute's budget. No run waits for a longer window.
	longestWait = time.Minute + time.Second
)

// Spending is what upstream calls have used.
type Spending struct {
	Usage  chat.Usage    `json:"usage"`
	Cost   budgets.Money `json:"cost"`
	Served bool          `json:"-"` // one of them was answered
}

func (s *Spending) add(more Spending) {
	s.Usage.Add(more.Usage)
	s.Cost += more.Cost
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

	events  event.Sink
	scope   *event.Scope
	request *budgets.Request
	model   budgets.Model

	// These describe the calls to come.
	operation string
	round     int
	toolsHash string
	patient   bool // they wait for money that is only held

	hold *budgets.Hold // of the call in flight

	// known is the latest input that an upstream counted, with all that was added since.
	known struct {
		upstream string
		input    int64
	}
	earlier   Spending // by the requests that led the run before
	thisRound Spending
}

// NewMeter begins the account of a request that calls an upstream without a run. The caller must End it.
func (r *Runner) NewMeter(c *Caller, operation, model string) *Meter {
	return r.newMeter(c, new(c.scope()), operation, model)
}

func (r *Runner) newMeter(c *Caller, scope *event.Scope, operation, model string) *Meter {
	return &Meter{
		events:    r.Events,
		scope:     scope,
		request:   r.Ledger.Begin(account.Of(c.Key, c.User)),
		model:     c.Prices.Lookup(model),
		operation: operation,
	}
}

// Hold reserves the worst case of a chat call.
func (m *Meter) Hold(ctx context.Context, attempt upstream.Attempt) (maxOutput int, err error) {
	request := attempt.Request
	textBytes, attachments := weigh(request.Messages)
	input := m.model.InputBound(textBytes+request.Overhead(), attachments)
	if m.known.upstream == attempt.Upstream {
		input = min(input, m.known.input)
	}
	if err := m.reserve(ctx, budgets.Call{Model: m.model, Input: input, MaxOutput: request.MaxOutput, N: request.N}); err != nil {
		return 0, err
	}
	return m.hold.MaxOutput, nil
}

// HoldInput reserves the worst case of a call that reads so many bytes, and writes no tokens.
func (m *Meter) HoldInput(ctx context.Context, textBytes int) error {
	return m.reserve(ctx, budgets.Call{Model: m.model, Input: m.model.InputBound(textBytes, 0), NoOutput: true})
}

// admit counts the request and checks that it could pay for a call, without making one.
func (m *Meter) admit(ctx context.Context) error {
	if err := m.reserve(ctx, budgets.Call{Model: m.model}); err != nil {
		return err
	}
	m.hold.Release(ctx)
	return nil
}

func (m *Meter) reserve(ctx context.Context, call budgets.Call) (err error) {
	for {
		m.hold, err = m.request.Reserve(ctx, call)
		m.tellBalances()
		limited, passes := errors.AsType[*budgets.RateLimitError](err)
		if !passes || !m.patient || limited.RetryAfter > longestWait {
			return err
		}
		if err := retry.Sleep(ctx, limited.RetryAfter); err != nil {
			return err
		}
	}
}

func (m *Meter) tellBalances() {
	if all := m.request.Balances(); len(all) > 0 && m.OnBalances != nil {
		m.OnBalances(&Balances{all})
	}
}

// Settle replaces the hold with what the call cost.
func (m *Meter) Settle(ctx context.Context, outcome upstream.Outcome) {
	usage := outcome.Usage
	var cost budgets.Money
	if outcome.Refused {
		m.hold.Release(ctx)
	} else {
		cost = m.hold.Settle(ctx, budgets.Usage{
			Input: usage.Input, CachedInput: usage.CachedInput, CacheWrite: usage.CacheWrite, Output: usage.Output,
			CostUSD: usage.CostUSD, Estimated: usage.Estimated,
		})
	}
	spent := Spending{Usage: usage, Cost: cost, Served: outcome.Err == nil}
	m.Spent.add(spent)
	m.thisRound.add(spent)
	m.known.upstream = ""
	if outcome.Err == nil && !usage.Estimated {
		m.known.upstream, m.known.input = outcome.Upstream, usage.Input+usage.Output+framingBytes
	}
	m.tellBalances()
	m.report(ctx, outcome, spent)
}

func (m *Meter) report(ctx context.Context, outcome upstream.Outcome, spent Spending) {
	price := m.model.Price
	call := event.LLMCall{
		Operation:       m.operation,
		Upstream:        outcome.Upstream,
		UpstreamRequest: outcome.RequestID,
		Model:           m.model.Name,
		Round:           m.round,
		Tokens:          spent.Tokens(),
		Prices:          event.Prices{Input: price.Input.Dollars(), CachedInput: price.CachedInput.Dollars(), CacheWrite: price.CacheWrite.Dollars(), Output: price.Output.Dollars()},
		CostUSD:         spent.Cost.Dollars(),
		Estimated:       outcome.Usage.Estimated,
		ToolsHash:       m.toolsHash,
		Finish:          outcome.Finish,
		Duration:        outcome.Duration,
		Outcome:         OutcomeOf(outcome),
	}
	if outcome.Err != nil {
		call.Error = outcome.Err.Error()
	}
	_ = m.events.Emit(ctx, *m.scope, call)
}

// endRound notes the messages that a round adds to the input, and returns what the round used.
func (m *Meter) endRound(added []chat.Message) Spending {
	m.known.input += m.model.InputBound(weigh(added))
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

func weigh(messages []chat.Message) (textBytes, attachments int) {
	for i := range messages {
		text, files := messages[i].Weight()
		textBytes, attachments = textBytes+text, attachments+files
	}
	return textBytes, attachments
}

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
