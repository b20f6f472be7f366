package front

import (
	"cmp"
	"sync"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/run"
)

const (
	// heartbeatEvery is a stream's longest silence.
	heartbeatEvery = 10 * time.Second
	// firstHeartbeat is how long a call may run before its stream begins, so that the client learns the run's id.
	firstHeartbeat = time.Second
)

// A relay stands between a run and an Encoder. It does what is the same in every
// protocol: headers, progress, and heartbeats in every silence of a stream. A
// stream begins with its first event, so until then an error can still have its
// own status. It is safe for concurrent use.
type relay struct {
	x        *Exchange
	progress bool // tool activity goes to the client as reasoning

	mu        sync.Mutex
	encoder   Encoder
	timer     *time.Timer // nil unless it is a stream
	running   int         // calls
	unsent    bool        // the encoder has written events that have not left
	stopped   bool
	firstText time.Duration // the exchange's age then
}

// Relay returns the client that writes a run's events through encoder, for as long
// as the exchange lasts. It adds none, so all who follow one run get the same.
func (x *Exchange) Relay(encoder Encoder, stream bool) run.Client {
	r := &relay{x: x, encoder: encoder}
	x.relay = r
	if stream {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.timer = time.AfterFunc(heartbeatEvery, r.beat)
	}
	return r
}

// Heartbeat begins a Relay's stream now.
func (x *Exchange) Heartbeat() error {
	x.relay.mu.Lock()
	defer x.relay.mu.Unlock()
	return x.relay.flush(x.relay.encoder.Heartbeat())
}

// ShowsProgress reports whether a stream gets tool activity as reasoning.
func (x *Exchange) ShowsProgress() bool {
	return x.Key.Profile.Progress == "reasoning" || x.Request().Header.Get("X-Toolgate-Progress") == "reasoning"
}

func (r *relay) Send(e run.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := e.(type) {
	case *run.Delta:
		if r.firstText == 0 && e.Content != "" {
			r.firstText = r.x.age()
		}
		return r.flush(r.encoder.Send(e))
	case *run.CallStarted:
		r.running++
		if r.timer != nil && !r.x.Response().Committed {
			r.timer.Reset(firstHeartbeat)
		}
	case *run.CallEnded:
		r.running = max(r.running-1, 0)
	case *run.Ended, *run.Failed:
		r.stopped = true
	}
	if !r.x.Response().Committed {
		r.setHeaders(e)
	}
	if r.progress {
		if line := progressOf(e, r.x.Runner.Masker); line != "" {
			if err := r.encoder.Send(&run.Delta{Delta: &chat.Delta{Reasoning: line}}); err != nil {
				return err
			}
		}
	}
	return r.flush(r.encoder.Send(e))
}

// flush sends what the encoder has written. err is the encoder's, and comes before its own.
func (r *relay) flush(err error) error {
	if !r.unsent {
		return err
	}
	r.unsent = false
	return cmp.Or(err, r.x.flush())
}

func (r *relay) setHeaders(e run.Event) {
	switch e := e.(type) {
	case *run.Started:
		r.x.Header().Set("X-Toolgate-Run", e.ID)
	case *run.Balances:
		r.x.SetRateLimits(e)
	case *run.Ended:
		if r.timer == nil {
			r.x.setSession(e.Report.Session)
			r.x.SetCost(e.Report.CostUSD, e.Report.Unpriced)
		}
	}
}

// stop returns once no heartbeat is being written, and none will be.
func (r *relay) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopped = true
	if r.timer != nil {
		r.timer.Stop()
	}
}

// beat looks at the clock rather than have every event reset the timer.
func (r *relay) beat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return
	}
	if r.silence() >= heartbeatEvery || !r.x.Response().Committed && r.running > 0 {
		if r.flush(r.encoder.Heartbeat()) != nil {
			return
		}
	}
	r.timer.Reset(max(heartbeatEvery-r.silence(), firstHeartbeat))
}

func (r *relay) silence() time.Duration { return r.x.age() - r.x.written }
