package proxy

import (
	"context"
	"errors"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/upstream"
)

// framingBytes covers what a round adds to the input beyond its messages, such as a reminder.
const framingBytes = 512

// A meter holds and settles each of one request's upstream calls, and adds them up.
type meter struct {
	x       *exchange
	events  event.Sink
	request *budgets.Request
	model   budgets.Model

	// These describe the calls to come.
	operation string
	round     int
	toolsHash string

	hold  *budgets.Hold // of the call in flight
	usage chat.Usage
	cost  budgets.Money

	// known is the latest input that an upstream counted, with all that was added since.
	known struct {
		upstream string
		input    int64
	}
	roundCost  budgets.Money
	roundUsage chat.Usage
}

// startMeter begins a request's account. The caller must end it.
func (s *Server) startMeter(x *exchange, operation, model string) *meter {
	return &meter{
		x:         x,
		events:    s.opts.Events,
		request:   s.opts.Ledger.Begin(account.Of(x.key, x.scope.User)),
		model:     x.settings.models.Lookup(model),
		operation: operation,
	}
}

// Hold reserves the worst case of a chat call.
func (m *meter) Hold(ctx context.Context, attempt upstream.Attempt) (maxOutput int, err error) {
	request := attempt.Request
	textBytes, attachments := weigh(request.Messages)
	input := m.model.InputBound(textBytes+sizeBesideMessages(request), attachments)
	if m.known.upstream == attempt.Upstream {
		input = min(input, m.known.input)
	}
	if err := m.reserve(ctx, budgets.Call{Model: m.model, Input: input, MaxOutput: request.MaxOutput, N: request.N}); err != nil {
		return 0, err
	}
	return m.hold.MaxOutput, nil
}

// admit counts the request and checks that it could pay for a call, without making one.
func (m *meter) admit(ctx context.Context) error {
	if err := m.reserve(ctx, budgets.Call{Model: m.model}); err != nil {
		return err
	}
	m.hold.Release(ctx)
	return nil
}

func (m *meter) reserve(ctx context.Context, call budgets.Call) (err error) {
	m.hold, err = m.request.Reserve(ctx, call)
	m.x.setRateLimits(m.request.Balances())
	return err
}

// Settle replaces the hold with what the call cost.
func (m *meter) Settle(ctx context.Context, outcome upstream.Outcome) {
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
	m.usage.Add(usage)
	m.roundUsage.Add(usage)
	m.cost += cost
	m.roundCost += cost
	if m.known.upstream = ""; outcome.Err == nil && !usage.Estimated {
		m.known.upstream, m.known.input = outcome.Upstream, usage.Input+usage.Output+framingBytes
	}
	m.x.setRateLimits(m.request.Balances())
	m.report(ctx, outcome, cost)
}

func (m *meter) report(ctx context.Context, outcome upstream.Outcome, cost budgets.Money) {
	price := m.model.Price
	call := event.LLMCall{
		Operation:       m.operation,
		Upstream:        outcome.Upstream,
		UpstreamRequest: outcome.RequestID,
		Model:           m.model.Name,
		Round:           m.round,
		Tokens:          tokensOf(outcome.Usage),
		Prices:          event.Prices{Input: price.Input.Dollars(), CachedInput: price.CachedInput.Dollars(), CacheWrite: price.CacheWrite.Dollars(), Output: price.Output.Dollars()},
		CostUSD:         cost.Dollars(),
		Estimated:       outcome.Usage.Estimated,
		ToolsHash:       m.toolsHash,
		Finish:          outcome.Finish,
		Duration:        outcome.Duration,
		Outcome:         outcomeOf(outcome),
	}
	if outcome.Err != nil {
		call.Error = outcome.Err.Error()
	}
	summary := &m.x.summary
	summary.Served = summary.Served || outcome.Err == nil
	summary.Tokens, summary.CostUSD = tokensOf(m.usage), m.cost.Dollars()
	_ = m.events.Emit(ctx, m.x.scope, call)
}

// endRound notes the messages that a round adds to the input, and returns what the round used.
func (m *meter) endRound(added []chat.Message) (budgets.Money, event.Tokens) {
	m.known.input += m.model.InputBound(weigh(added))
	cost, tokens := m.roundCost, tokensOf(m.roundUsage)
	m.roundCost, m.roundUsage = 0, chat.Usage{}
	return cost, tokens
}

// end frees the request's place among concurrent ones. Ending twice is harmless.
func (m *meter) end() { m.request.End() }

func weigh(messages []chat.Message) (textBytes, attachments int) {
	for i := range messages {
		text, files := messages[i].Weight()
		textBytes, attachments = textBytes+text, attachments+files
	}
	return textBytes, attachments
}

func tokensOf(u chat.Usage) event.Tokens {
	return event.Tokens{Input: u.Input, CachedInput: u.CachedInput, CacheWrite: u.CacheWrite, Output: u.Output, Reasoning: u.Reasoning}
}

func outcomeOf(outcome upstream.Outcome) string {
	failure, isUpstreams := errors.AsType[*chat.Error](outcome.Err)
	switch {
	case outcome.Err == nil:
		return "ok"
	case !isUpstreams || errors.Is(outcome.Err, errClientGone) || errors.Is(outcome.Err, errShuttingDown):
		return "cancelled"
	case failure.Code == "upstream_timeout":
		return "timeout"
	case outcome.Refused && failure.Status < 500:
		return "refused"
	default:
		return "error"
	}
}
