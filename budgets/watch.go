package budgets

import "errors"

// A Reading is a balance that a request has just learnt.
type Reading struct {
	Key  string
	User string
	Balance

	// UsedUp says that the budget has begun to refuse calls. That happens a little
	// before all of it is spent, since a call must fit at its worst.
	UsedUp bool
}

// Watch has the ledger call watcher with each balance after a settle, and with
// one that refuses a call. It runs on the request's goroutine, and so must not
// block. Call Watch before the first request.
func (l *Ledger) Watch(watcher func(Reading)) { l.watcher = watcher }

func (r *Request) tell(b Balance, usedUp bool) {
	if watcher := r.ledger.watcher; watcher != nil {
		watcher(Reading{Key: r.account.Key, User: r.account.User, Balance: b, UsedUp: usedUp})
	}
}

func (r *Request) tellBalances() {
	for _, b := range r.balances {
		r.tell(b, false)
	}
}

// tellRefusal does not count a budget as used up when it is the call that is too large.
func (r *Request) tellRefusal(err error) {
	if e, ok := errors.AsType[*ExhaustedError](err); ok {
		b := e.Balance
		r.tell(b, b.Spent >= b.Amount-b.Amount/10 || b.Spent > 0 && !e.shorterFits)
	}
}
