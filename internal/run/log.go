package run

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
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

// encoded is an event in its stored form: an object whose one field has the event's name.
type encoded json.RawMessage

func (encoded) name() string { return "" }

func encodeEvent(e Event) encoded {
	if done, ok := e.(encoded); ok {
		return done
	}
	data, err := encode(e)
	if err != nil {
		panic(err) // only this package's own types and validated messages come here
	}
	return encoded(rawjson.Build(e.name(), rawjson.Value(data)))
}

func decodeEvent(data rawjson.Value) (Event, error) {
	for _, e := range []Event{&Delta{new(chat.Delta)}, &Replied{}, &CallStarted{}, &CallEnded{}, &RoundEnded{}, &Paused{}, &Ended{}, &Failed{}} {
		if fields := data.Get(e.name()); fields.Kind() != rawjson.None {
			return e, json.Unmarshal(fields, e)
		}
	}
	return &Restarted{}, nil
}

// add keeps an event of r, if it tells of the run and not of one request, and if anyone can come for it.
func (l *eventLog) add(r *Run, e Event) {
	if _, isBalances := e.(*Balances); isBalances {
		return
	}
	if r.stream {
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
			e, err := decodeEvent(rawjson.Value(data))
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		}
	}
	return events, nil
}
