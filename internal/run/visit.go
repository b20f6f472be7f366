package run

import (
	"errors"

	"toolgate/internal/event"
)

// tellEntered lets operators see a run that is in a session, also before it claims that.
func (l *loop) tellEntered() {
	entered := event.SessionEntered{CarriedUSD: l.turn.Totals().CostUSD - l.meter.Spent.Cost.Dollars()}
	if messages := l.req.Chat.Messages; len(messages) > 0 && messages[len(messages)-1].Role == "user" {
		entered.Prompt = messages[len(messages)-1].Text()
	}
	l.emit(l.runner.ctx, entered)
}

func (l *loop) tellLeft(err error) {
	if l.scope.Session == "" {
		return
	}
	left := event.SessionLeft{Unpriced: l.meter.Spent.Unpriced}
	if l.work == nil {
		left.UncountedUSD = l.meter.Spent.Cost.Dollars()
	}
	if err != nil && !errors.Is(err, errRepeat) {
		left.Failure = l.runner.Explain(err).Message
	}
	l.emit(l.runner.ctx, left)
}
