package budgets

import (
	"errors"
	"fmt"
	"time"
)

// ErrUnavailable is wrapped by every failure of the ledger's store. A call that
// meets it must not be made.
var ErrUnavailable = errors.New("the budget ledger is unavailable")

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }

func newerFormat(found int) error {
	return fmt.Errorf("it has format %d and this program knows only format %d; upgrade the program", found, formatVersion)
}

// ExhaustedError says that a budget cannot pay for a call, and that waiting for
// other calls would not help.
type ExhaustedError struct {
	Balance Balance
	Needed  int64 // for the call's input and the shortest useful answer

	shorterFits bool
}

func (e *ExhaustedError) Error() string {
	b := e.Balance
	cure := "it never resets, so ask the operator to raise it"
	if !b.ResetsAt.IsZero() {
		cure = "it resets at " + b.ResetsAt.Format(time.RFC3339)
	}
	problem := b.budget("budget") + " is exhausted"
	if e.shorterFits {
		problem = "this request is too large for what is left of " + b.budget("budget")
		cure += " (a shorter prompt may still fit)"
	}
	return fmt.Sprintf("%s: it has %s left, and this call must set aside %s; %s",
		problem, b.Unit.format(max(b.Amount-b.Spent, 0)), b.Unit.format(e.Needed), cure)
}

// RateLimitError says that a call may well succeed later: the key has made too
// many requests, runs too many at once, has used up a minute's budget, or has its
// budget held by calls in flight; or the same holds of one of its teams. Once a
// request has had a hold, only the last two can befall it.
type RateLimitError struct {
	Reason     string
	RetryAfter time.Duration // whole seconds, at least one
}

func rateLimited(wait time.Duration, format string, args ...any) error {
	wait = max((wait + time.Second - 1).Truncate(time.Second), time.Second)
	return &RateLimitError{Reason: fmt.Sprintf(format, args...), RetryAfter: wait}
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("%s; try again in %s", e.Reason, e.RetryAfter)
}

// NotPricedError says that a usd budget cannot be kept, because the model's price is unknown.
type NotPricedError struct{ Model string }

func (e *NotPricedError) Error() string {
	return fmt.Sprintf(`this key has a budget in usd, and the price of the model %[1]q is unknown; add it to the config (0 if it is free):

models:
  - name: %[1]q
    input_usd_per_mtok: 1
    output_usd_per_mtok: 4`, e.Model)
}
