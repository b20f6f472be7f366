package session

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/store"
)

const maxName = 128

// A Request says which conversation a run continues, and for whom.
type Request struct {
	Caller
	Run    string      // the run's id
	Name   string      // of a named session, or ""
	Parent history.Ref // the turn to continue from, if the client says and names no session
	Model  string
	// Messages are as the client sent them. Neither the slice nor the bytes may
	// change before the turn has ended.
	Messages      []chat.Message
	HistoryTokens int
	// Uploads says that the model has a tool that reads the workspace, so that
	// file parts should go there.
	Uploads bool
}

// Begin finds what is stored of a conversation, and renews its expiry. It reads
// nothing for a first message, and once for chat that never used tools.
func (s *Sessions) Begin(ctx context.Context, req Request) (*Turn, error) {
	t := &Turn{s: s, req: req, ctx: ctx, thread: history.NewThread(req.Key, req.User, req.Messages)}
	find := t.findByFingerprint
	switch {
	case req.Name != "":
		find = t.findByName
	case req.Parent != history.Ref{}:
		find = t.findParent
	}
	if err := find(ctx); err != nil {
		return nil, err
	}
	if t.found != nil {
		t.thread.Place(t.parent.Turns, req.Name != "" || t.found.Name != "" || req.Parent != history.Ref{})
	}
	if req.Uploads && !req.Workspace.ReadOnly || len(t.parent.Uploads) > 0 {
		t.thread.Messages, t.uploads = extractUploads(req.Messages)
	}
	return t, nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return chat.Invalid("", "a session's name must be text of 1 to %d bytes", maxName)
	}
	return nil
}

func (t *Turn) findByName(ctx context.Context) error {
	v := t.req
	if err := checkName(v.Name); err != nil {
		return err
	}
	r, err := t.s.lookUp(ctx, v.Key, v.User, v.Name)
	if err != nil || r == nil || r.User != v.User {
		return err
	}
	if err := t.recall(ctx, r, r.Head); err != nil {
		return err
	}
	t.base, t.outside = r.Totals, r.Outside
	return t.renew(ctx, []string{recordName(r.UID)})
}

func (t *Turn) findParent(ctx context.Context) error {
	r, err := t.s.record(ctx, t.req.Key, t.req.Parent.Session)
	if err != nil || r == nil || r.User != t.req.User {
		return err
	}
	if err := t.recall(ctx, r, t.req.Parent.Turn); err != nil {
		return err
	}
	return t.renew(ctx, []string{recordName(r.UID)})
}

// findByFingerprint continues from the latest of the answers that is stored.
//
// Two conversations of one key and end user can read alike, and nothing in a
// request tells them apart. The one that finished last owns the fingerprint.
// Both then continue from it, whole: the first to claim keeps its sandbox, and
// the other forks.
func (t *Turn) findByFingerprint(ctx context.Context) error {
	names := t.thread.Fingerprints()
	if len(names) == 0 {
		return nil
	}
	for i, fingerprint := range names {
		names[i] = pointerName(fingerprint)
	}
	values, err := t.s.opts.Store.Get(ctx, t.req.Key, names...)
	if err != nil {
		return err
	}
	var hits []pointer
	var renewed, uids []string
	for i, raw := range slices.Backward(values) {
		if raw == nil {
			continue
		}
		var p pointer
		if err := store.Unmarshal(names[i], raw, format, &p); err != nil {
			return err
		}
		hits, renewed = append(hits, p), append(renewed, names[i])
		if !slices.Contains(uids, p.Session) {
			uids, renewed = append(uids, p.Session), append(renewed, recordName(p.Session))
		}
	}
	if len(hits) == 0 {
		return nil
	}
	records, err := t.s.records(ctx, t.req.Key, uids...)
	if err != nil {
		return err
	}
	for _, p := range hits {
		if r := records[slices.Index(uids, p.Session)]; r != nil {
			if err := t.recall(ctx, r, p.Turn); err != nil {
				return err
			}
			return t.renew(ctx, renewed)
		}
	}
	return nil
}

// recall makes a turn of r, or with "" its beginning, the one to continue from.
func (t *Turn) recall(ctx context.Context, r *record, turn string) error {
	var m state
	if turn != "" {
		err := t.s.getBlob(ctx, r.blobName("turns", turn), &m)
		if errors.Is(err, blob.ErrNotFound) {
			t.s.opts.Log.Warn("a session's history is missing from blobs; do all replicas use the same ones?", "session", r.UID)
		} else if err != nil {
			return err
		}
	}
	m.Turns = history.Fit(m.Turns, t.req.HistoryTokens)
	t.found, t.from, t.parent = r, turn, m
	t.base, t.outside, t.notes = m.Totals, m.Outside, maps.Clone(m.Notes)
	return nil
}

func (t *Turn) renew(ctx context.Context, names []string) error {
	if n := len(t.parent.Turns); n > 0 {
		if open := t.parent.Turns[n-1].Open; open != nil && open.Kind == history.Approval {
			names = append(names, approvalName(t.found.UID+open.Code))
		}
	}
	return t.s.opts.Store.Touch(ctx, t.req.Key, t.s.opts.TTL, names...)
}
