package upstream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// How long a failing upstream is passed over in favour of its fallbacks.
const (
	shortestRest = 30 * time.Second
	longestRest  = 5 * time.Minute
)

// A target is where a call may go: an upstream, and perhaps another model there.
type target struct {
	*endpoint
	model     string       // empty for the request's own
	restUntil atomic.Int64 // Unix nanoseconds
}

func (t *target) resting(now time.Time) bool { return now.UnixNano() < t.restUntil.Load() }

func (t *target) rest(now time.Time, asked time.Duration) {
	t.restUntil.Store(now.Add(min(max(asked, shortestRest), longestRest)).UnixNano())
}

// pinned returns the target that answered a call's earlier rounds, or nil.
func (e *endpoint) pinned(call Call) *target {
	for _, t := range e.chain {
		if t.Name == call.Pin && (call.PinModel == "" || call.PinModel == cmp.Or(t.model, call.Request.Model)) {
			return t
		}
	}
	return nil
}

// candidates orders an upstream and its fallbacks: the pinned one first, and
// those that failed a moment ago last.
func (e *endpoint) candidates(pin *target, now time.Time) []*target {
	if len(e.chain) == 1 {
		return e.chain
	}
	var pinned, healthy, failing []*target
	for _, t := range e.chain {
		switch {
		case t == pin:
			pinned = append(pinned, t)
		case t.resting(now):
			failing = append(failing, t)
		default:
			healthy = append(healthy, t)
		}
	}
	return slices.Concat(pinned, healthy, failing)
}

// errUnfit says that a fallback's protocol cannot express a request. That is no
// fault of the request's, so it never comes from the model's own upstream.
var errUnfit = errors.New("the fallback cannot take the request")

// failOver calls try for each candidate until one answers, or fails in a way that another cannot mend.
func (r *Router) failOver(ctx context.Context, candidates []*target, try func(*target) error) error {
	var last *failure
	for _, t := range candidates {
		if last != nil {
			r.log.WarnContext(ctx, "falling back", "from", last.endpoint.Name, "to", t.Name, "error", last)
		}
		err := try(t)
		if errors.Is(err, errUnfit) {
			continue
		}
		f, failed := errors.AsType[*failure](err)
		if !failed {
			if err == nil {
				t.restUntil.Store(0)
			}
			return err
		}
		last = f
		if !f.upstreamsFault() {
			break
		}
		if !f.callersToken { // one caller's quota says nothing about another's
			t.rest(time.Now(), f.retryAfter)
		}
		if f.final {
			break
		}
	}
	return last.forClient()
}
