// Package session stores conversations that have used tools, and gives one run
// at a time their workspace and sandbox.
//
// A run calls Begin, and ends the Turn that it gets with Close or Suspend:
//
//	Thread                 what to send to the model
//	Claim or Continue      before the first tool
//	Checkpoint, SaveRound  after each round
//	Outputs, Finish        before the answer's last byte
//
// A turn that never claims stores nothing. Routes and the console reach stored
// sessions through Find, Locate and List.
//
// Small records live in the store, in their key's space. Hidden history,
// transcripts and files live in blobs, below a prefix for each key.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/people"
	"toolgate/internal/store"
	"toolgate/sandbox"
)

// The text of these errors is written for the client.
var (
	ErrNotFound  = errors.New("there is no such session for this key and end user; it may have expired or been deleted")
	ErrNoFile    = errors.New("there is no such file; if you followed a link, it may have expired")
	ErrBusy      = errors.New("another request is working in this session or its mounted folder; try again when it has finished")
	ErrClaimLost = errors.New("the session was deleted or taken over while this request worked in it; send the request again")
)

// Options are what Sessions is built on. Guard, Events, Log and Now may be left out.
type Options struct {
	Store  store.Store
	Blobs  blob.Store
	Pool   *sandbox.Pool
	Guard  *capacity.Guard
	Events event.Sink
	TTL    time.Duration // of a session that nobody continues, and of a link
	Quota  int64         // bytes of file contents in one session's checkpoints
	Log    *slog.Logger
	Now    func() time.Time
}

// Sessions is one replica's access to all sessions. It keeps none in memory.
type Sessions struct {
	// Names are those of the end users, as their requests give them.
	Names *people.Names

	opts     Options
	patience time.Duration // how long to wait for another's claim
	released released
	leases   sync.Map // of this replica's *lease, by token
	stop     func()
}

// New starts collecting expired sessions in the background, until Close.
func New(ctx context.Context, o Options) (*Sessions, error) {
	if o.TTL <= 0 || o.Quota <= 0 {
		return nil, fmt.Errorf("sessions.ttl is %s and sessions.quota is %d; both must be above zero", o.TTL, o.Quota)
	}
	if o.Events == nil {
		o.Events = event.Sinks{}
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	s := &Sessions{Names: &people.Names{Store: o.Store}, opts: o, patience: 30 * time.Second, stop: func() { cancel(); background.Wait() }}
	deleted := o.Store.Subscribe(ctx, deletedTopic)
	background.Go(func() { s.collectUntilDone(ctx) })
	background.Go(func() {
		for name := range deleted {
			o.Pool.Discard(string(name))
		}
	})
	return s, nil
}

// Close gives the idle sandboxes their last checkpoint, and stops the background
// work. It closes nothing in Options.
func (s *Sessions) Close() error {
	s.opts.Pool.Drain(context.Background()) // the pool bounds the time for each
	s.stop()
	return nil
}

// A Caller is whoever works in a session, with what their key's profile allows.
type Caller struct {
	Key       string
	User      string // the end user, or ""
	Request   string // the request's id, for events
	Workspace config.Workspace
	Share     int      // the key's limit on sandboxes
	DenyPaths []string // what PutFile refuses, as sandbox.Path takes it
}

// Admit refuses size more bytes for which the stores or the key have no room.
func (s *Sessions) Admit(ctx context.Context, key string, size int64) error {
	if s.opts.Guard == nil {
		return nil
	}
	return s.opts.Guard.Admit(ctx, key, size)
}

// Halt kills the processes of the sessions on this replica that stopped reports,
// by key and UID. Their sandboxes are then saved and put away.
func (s *Sessions) Halt(stopped func(key, uid string) bool) {
	s.opts.Pool.Halt(func(c sandbox.Claim) bool {
		uid, _, _ := strings.Cut(c.Session, ".")
		return stopped(c.Owner, uid)
	})
}

// detach is for work that must not stop half-way because a client has left.
func detach(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), limit)
}
