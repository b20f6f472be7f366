package session

import (
	"cmp"
	"context"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/workspace"
)

// A Session is a stored session, as it was when it was read.
type Session struct {
	ID         string    `json:"id"`  // for its own key: the name, if it has one
	UID        string    `json:"uid"` // unique among all keys and end users
	Key        string    `json:"key"`
	User       string    `json:"user,omitempty"`
	UserName   string    `json:"user_name,omitempty"`
	Title      string    `json:"title,omitempty"` // the start of its first message
	Model      string    `json:"model,omitempty"`
	ForkedFrom string    `json:"forked_from,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
	Live       bool      `json:"live"`                 // a request is working in it
	Unfinished bool      `json:"unfinished,omitempty"` // its last turn failed or was cancelled
	Stopped    string    `json:"stopped,omitempty"`
	Turns      int       `json:"turns"`
	Totals
	// StartCheckpoint is the one that the last request began with.
	StartCheckpoint string `json:"start_checkpoint,omitempty"`

	s   *Sessions
	rec *record
}

func (s *Sessions) session(r *record) *Session {
	live := r.claimed(s.opts.Now())
	return &Session{
		ID: r.id(), UID: r.UID, Key: r.Key, User: r.User, UserName: r.UserName, Title: r.Title, Model: r.Model, ForkedFrom: r.ForkedFrom,
		CreatedAt: r.Created, UpdatedAt: r.Updated, Live: live, Unfinished: r.Unfinished && !live, Stopped: r.Stopped,
		Turns: r.Turns, Totals: r.Totals, StartCheckpoint: r.Start, s: s, rec: r,
	}
}

// UnfinishedRun is the id of the run whose turn has begun and not finished, or "".
func (s *Session) UnfinishedRun() string {
	if !s.rec.Unfinished {
		return ""
	}
	return s.rec.Run
}

// Find returns one of a key's own sessions, or ErrNotFound. A named one is found
// only with its end user; any other also with none.
func (s *Sessions) Find(ctx context.Context, key, user, id string) (*Session, error) {
	r, err := s.lookUp(ctx, key, user, id)
	if r == nil || err != nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	found := s.session(r)
	if r.Chat == id {
		found.ID = id
	}
	return found, nil
}

// Locate returns any key's session by its UID, for operators, or ErrNotFound.
func (s *Sessions) Locate(ctx context.Context, uid string) (*Session, error) {
	if len(uid) > maxName {
		return nil, ErrNotFound
	}
	values, err := s.opts.Store.Get(ctx, "", ownerName(uid))
	if err != nil || values[0] == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	var o owner
	if err := store.Unmarshal(ownerName(uid), values[0], format, &o); err != nil {
		return nil, err
	}
	r, err := s.existing(ctx, o.Key, uid)
	if err != nil {
		return nil, err
	}
	return s.session(r), nil
}

// owner is the global record that says in whose space a session is.
type owner struct {
	V   int    `json:"v"`
	Key string `json:"key"`
}

func ownerName(uid string) string { return "session-owner/" + uid }

// A Checkpoint is a state of the workspace that can be rolled back to.
type Checkpoint struct {
	ID        string          `json:"id"`
	CreatedAt time.Time       `json:"created_at"`
	Cause     workspace.Cause `json:"cause"`
	Changed   int             `json:"paths_changed"`
}

// Checkpoints lists them, oldest first.
func (s *Session) Checkpoints(ctx context.Context) ([]Checkpoint, error) {
	all, err := s.s.archive(s.rec).Unfold(ctx, s.rec.Timeline)
	list := make([]Checkpoint, len(all.Checkpoints))
	for i, c := range all.Checkpoints {
		list[i] = Checkpoint{c.ID(), c.Time(), c.Cause, c.Changed}
	}
	return list, err
}

// checkpoint finds one of r's by its id, or returns nil.
func (s *Sessions) checkpoint(ctx context.Context, r *record, id string) (_ *workspace.Checkpoint, err error) {
	t := r.Timeline
	if t.Index(id) < 0 {
		t, err = s.archive(r).Unfold(ctx, t)
	}
	if at := t.Index(id); at >= 0 {
		return &t.Checkpoints[at], nil
	}
	return nil, err
}
