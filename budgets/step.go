package budgets

import (
	"context"
	"time"
)

// A step is the deadline of the writes that begin at about the same time.
type step struct {
	context.Context
	cancel  context.CancelFunc // is never needed, since the deadline is near
	timeout time.Duration
	began   time.Time
}

// step bounds one write. It ignores the caller's cancellation, because a write
// that is abandoned halfway leaves its outcome unknown. Writes share a timer,
// so one may have a sixteenth less than the timeout.
func (l *Ledger) step() context.Context {
	s := l.latestStep.Load()
	if s == nil || s.timeout != l.timeout || time.Since(s.began) > l.timeout/16 {
		s = &step{timeout: l.timeout, began: time.Now()}
		s.Context, s.cancel = context.WithTimeout(context.Background(), l.timeout)
		l.latestStep.Store(s)
	}
	return s.Context
}
