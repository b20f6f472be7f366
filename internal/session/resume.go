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
	"toolgate/internal/store"
)

const maxName = 128

// A Visit is one chat request.
type Visit struct {
	Caller
	Name  string // of a named session, or ""
	Model string
	// Messages are as the client sent them. Neither the slice nor the bytes may
	// change before Close.
	Messages      []chat.Message
	HistoryTokens int
	// Uploads says that the model has a tool that reads the workspace, so that
	// file parts should go there.
	Uploads bool
}

// Resume finds what is stored of a conversation, and renews its expiry. It reads
// nothing for a first message, and once for chat that never used tools.
func (s *Sessions) Resume(ctx context.Context, v Visit) (*Conversation, error) {
	c := &Conversation{s: s, visit: v, ctx: ctx, messages: v.Messages}
	answers := prefixes(v.Key, v.User, v.Messages)
	var err error
	switch {
	case v.Name != "":
		err = c.findByName(ctx)
	case len(answers) > 0:
		err = c.findByFingerprint(ctx, answers)
	}
	if err != nil {
		return nil, err
	}
	if c.found != nil {
		c.place(answers)
	}
	if v.Uploads && !v.Workspace.ReadOnly || len(c.memory.Uploads) > 0 {
		c.messages, c.uploads = extractUploads(v.Messages)
	}
	return c, nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return chat.Invalid("", "a session's name must be text of 1 to %d bytes", maxName)
	}
	return nil
}

func (c *Conversation) findByName(ctx context.Context) error {
	v := c.visit
	if err := checkName(v.Name); err != nil {
		return err
	}
	r, err := c.s.lookUp(ctx, v.Key, v.User, v.Name)
	if err != nil || r == nil || r.User != v.User {
		return err
	}
	if err := c.recall(ctx, r, r.Head); err != nil {
		return err
	}
	c.base, c.outside = r.Totals, r.Outside
	return c.renew(ctx, []string{recordName(r.UID)})
}

// findByFingerprint continues from the latest of the answers that is stored.
//
// Two conversations of one key and end user can read alike, and nothing in a
// request tells them apart. The one that finished last owns the fingerprint.
// Both then continue from it, whole: the first to claim keeps its sandbox, and
// the other forks.
func (c *Conversation) findByFingerprint(ctx context.Context, answers []prefix) error {
	names := make([]string, len(answers))
	for i, p := range answers {
		names[i] = pointerName(p.fingerprint)
	}
	values, err := c.s.opts.Store.Get(ctx, c.visit.Key, names...)
	if err != nil {
		return err
	}
	var hits []pointer
	var live, uids []string
	for i, raw := range slices.Backward(values) {
		if raw == nil {
			continue
		}
		var p pointer
		if err := store.Unmarshal(names[i], raw, format, &p); err != nil {
			return err
		}
		hits, live = append(hits, p), append(live, names[i])
		if !slices.Contains(uids, p.Session) {
			uids, live = append(uids, p.Session), append(live, recordName(p.Session))
		}
	}
	if len(hits) == 0 {
		return nil
	}
	records, err := c.s.records(ctx, c.visit.Key, uids...)
	if err != nil {
		return err
	}
	for _, p := range hits {
		if r := records[slices.Index(uids, p.Session)]; r != nil {
			if err := c.recall(ctx, r, p.Turn); err != nil {
				return err
			}
			return c.renew(ctx, live)
		}
	}
	return nil
}

// recall makes a turn of r, or with "" its beginning, the one to continue from.
func (c *Conversation) recall(ctx context.Context, r *record, turn string) error {
	var m memory
	if turn != "" {
		err := c.s.getBlob(ctx, r.blobName("turns", turn), &m)
		if errors.Is(err, blob.ErrNotFound) {
			c.s.opts.Log.Warn("a session's history is missing from blobs; do all replicas use the same ones?", "session", r.UID)
		} else if err != nil {
			return err
		}
	}
	m.Turns = fit(m.Turns, c.visit.HistoryTokens)
	c.found, c.from, c.memory = r, turn, m
	c.base, c.outside, c.notes = m.Totals, m.Outside, maps.Clone(m.Notes)
	return nil
}

func (c *Conversation) renew(ctx context.Context, names []string) error {
	if n := len(c.memory.Turns); n > 0 {
		if open := c.memory.Turns[n-1].Open; open != nil && open.Kind == Approval {
			names = append(names, approvalName(c.found.UID+open.Code))
		}
	}
	return c.s.opts.Store.Touch(ctx, c.visit.Key, c.s.opts.TTL, names...)
}

// place finds each remembered turn's answer among the messages: by fingerprint,
// and in a named session also by the answer alone, latest to latest.
func (c *Conversation) place(answers []prefix) {
	c.placed = map[int]*turn{}
	left := make([]*turn, len(c.memory.Turns))
	for i := range left {
		left[len(left)-1-i] = &c.memory.Turns[i]
	}
	match := func(end int, same func(*turn) bool) {
		if i := slices.IndexFunc(left, same); i >= 0 {
			c.placed[end] = left[i]
			left = slices.Delete(left, i, i+1)
		}
	}
	for _, p := range answers {
		match(p.end, func(t *turn) bool { return t.Fingerprint == p.fingerprint })
	}
	for _, p := range slices.Backward(answers) {
		if c.placed[p.end] == nil && len(left) > 0 && (c.visit.Name != "" || c.found.Name != "") {
			answer := answerPrint(c.visit.Messages[p.end])
			match(p.end, func(t *turn) bool { return t.Answer == answer })
		}
	}
}
