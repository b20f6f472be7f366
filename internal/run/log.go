package run

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
)

// An eventLog keeps a run's events for a client that comes later. Most runs
// never have one, so events are encoded and stored only once that is likely.
type eventLog struct {
	mu      sync.Mutex
	pending []Event

	head page // belongs to the journal's writes
}

// A page is the end of a log. When it grows too large for a record it moves to
// a blob, and the next page names that.
type page struct {
	Before string            `json:"before,omitempty"` // a blob
	First  int               `json:"first,omitempty"`  // how many events precede Events
	Events []json.RawMessage `json:"events,omitempty"`
}

func (p page) IsZero() bool { return p.Before == "" && len(p.Events) == 0 }

// encoded is an event in its stored form.
type encoded json.RawMessage

func (encoded) event() {}

// storedEvent has a field for each event that is logged, of which one is set.
type storedEvent struct {
	Delta       *Delta       `json:"delta,omitempty"`
	Replied     *Replied     `json:"replied,omitempty"`
	CallStarted *CallStarted `json:"call_started,omitempty"`
	CallEnded   *CallEnded   `json:"call_ended,omitempty"`
	RoundEnded  *RoundEnded  `json:"round_ended,omitempty"`
	Paused      *Paused      `json:"paused,omitempty"`
	Restarted   *Restarted   `json:"restarted,omitempty"`
	Ended       *Ended       `json:"ended,omitempty"`
	Failed      *Failed      `json:"failed,omitempty"`
}

func encodeEvent(e Event) encoded {
	var s storedEvent
	switch e := e.(type) {
	case encoded:
		return e
	case *Delta:
		s.Delta = e
	case *Replied:
		s.Replied = e
	case *CallStarted:
		s.CallStarted = e
	case *CallEnded:
		s.CallEnded = e
	case *RoundEnded:
		s.RoundEnded = e
	case *Paused:
		s.Paused = e
	case *Restarted:
		s.Restarted = e
	case *Ended:
		s.Ended = e
	case *Failed:
		s.Failed = e
	}
	data, err := encode(s)
	if err != nil {
		panic(err) // only this package's own types and validated messages come here
	}
	return data
}

func decodeEvent(data []byte) (Event, error) {
	var s storedEvent
	switch err := json.Unmarshal(data, &s); {
	case err != nil:
		return nil, err
	case s.Delta != nil:
		return s.Delta, nil
	case s.Replied != nil:
		return s.Replied, nil
	case s.CallStarted != nil:
		return s.CallStarted, nil
	case s.CallEnded != nil:
		return s.CallEnded, nil
	case s.RoundEnded != nil:
		return s.RoundEnded, nil
	case s.Paused != nil:
		return s.Paused, nil
	case s.Ended != nil:
		return s.Ended, nil
	case s.Failed != nil:
		return s.Failed, nil
	}
	return &Restarted{}, nil
}

// add keeps an event of r, if it tells of the run and not of one request, and if anyone can come for it.
func (l *eventLog) add(r *Run, e Event) {
	if _, isBalances := e.(*Balances); isBalances {
		return
	}
	if r.req.Chat.Stream {
		if !r.lasting() {
			return
		}
		e = encodeEvent(e) // a delta points into a buffer that is about to be reused
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, e)
}

// flush returns the page for r's record, with all events so far.
func (l *eventLog) flush(ctx context.Context, r *Run) (page, error) {
	l.mu.Lock()
	pending := l.pending
	l.pending = nil
	l.mu.Unlock()
	for _, e := range pending {
		l.head.Events = append(l.head.Events, json.RawMessage(encodeEvent(e)))
	}
	p, err := r.runner.pack(ctx, r.scope.Key, r.id, l.head)
	if err == nil && p.Blob != "" {
		l.head = page{Before: p.Blob, First: l.head.First + len(l.head.Events)}
	}
	return l.head, err
}

// readLog returns the events that follow the first skip.
func (r *Runner) readLog(ctx context.Context, last page, skip int) ([]Event, error) {
	pages := []page{last}
	for p := last; p.First > skip; pages = append(pages, p) {
		before := parcel{Blob: p.Before}
		p = page{}
		if err := r.unpack(ctx, before, &p); err != nil {
			return nil, err
		}
	}
	var events []Event
	for _, p := range slices.Backward(pages) {
		for _, data := range p.Events[min(max(skip-p.First, 0), len(p.Events)):] {
			e, err := decodeEvent(data)
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		}
	}
	return events, nil
}
