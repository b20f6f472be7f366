// Package event defines what happens inside the proxy, as typed values.
//
// The loop and the gate emit events and know nothing of who listens. The audit
// trail, the metrics, the traces, the request log and streamed progress are all
// readers of them.
package event

import (
	"context"
	"errors"
)

// An Event is one thing that happened.
type Event interface {
	// Name is the event's name in the audit trail, or "" if it is not audited.
	Name() string
}

// Scope says on whose behalf an event happened. Fields that do not apply are empty.
type Scope struct {
	Key     string
	User    string
	Request string
	Session string
}

// A Sink reads events. Emit runs on the emitter's goroutine, and on many at
// once. An error means that the event was not recorded: whoever must not act
// unrecorded stops there.
type Sink interface {
	Emit(ctx context.Context, scope Scope, e Event) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(ctx context.Context, scope Scope, e Event) error

// Emit calls f.
func (f SinkFunc) Emit(ctx context.Context, scope Scope, e Event) error { return f(ctx, scope, e) }

// Sinks hands each event to all its members, also after one has failed. The
// empty list discards events.
type Sinks []Sink

// Emit returns the members' errors, joined.
func (s Sinks) Emit(ctx context.Context, scope Scope, e Event) error {
	var errs []error
	for _, sink := range s {
		if err := sink.Emit(ctx, scope, e); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
