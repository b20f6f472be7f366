package session

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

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
	Chat   string      // in place of Name, that of a conversation which may branch
	Model  string
	// UserName is what to call the end user, if the client says.
	UserName string
	// Attached, if set, lists the files that a user's message names.
	Attached func(chat.Message) []Attachment
	// Messages are as the client sent them. Neither the slice nor the bytes may
	// change before the turn has ended.
	Messages      []chat.Message
	HistoryTokens int
	// Uploads says that the model has a tool that reads the workspace, so that
	// file parts should go there.
	Uploads bool
	// UsedUp, if set, reports whether a session with these totals gets no tools after all.
	UsedUp func(Totals) bool
}

// Begin finds what is stored of a conversation, and renews its expiry. It reads
// nothing for a first message, and once for chat that never used tools.
func (s *Sessions) Begin(ctx context.Context, req Request) (*Turn, error) {
	if req.UserName != "" {
		s.Names.Remember(ctx, req.Key, req.User, req.UserName)
	}
	t := &Turn{s: s, req: req, ctx: ctx}
	newThread, find := history.NewThread, t.findByFingerprint
	switch {
	case req.Chat != "":
		newThread, find = history.NewChatThread, t.findInChat
	case req.Name != "":
		find = t.findByName
	case req.Parent != history.Ref{}:
		find = t.findParent
	}
	t.thread = newThread(req.Key, req.User, req.Messages)
	if err := find(ctx); err != nil {
		return nil, err
	}
	if t.found != nil {
		t.thread.Place(t.parent.Turns, req.Name != "" || req.Chat != "" || t.found.Name != "" || req.Parent != history.Ref{})
	}
	t.passOnNotices()
	if t.mayLand() || len(t.parent.Uploads) > 0 {
		t.extractUploads()
		if req.Attached != nil {
			t.attachNamed()
		}
	}
	return t, nil
}

const historyLost = "Earlier tool calls of this conversation and their results are missing from the proxy's storage, or damaged. It goes on without them."

// passOnNotices puts what has happened since the last turn into the prompt, since
// the model may well answer without calling a tool.
func (t *Turn) passOnNotices() {
	if t.found != nil && t.from == t.found.Head {
		t.told = slices.Clone(t.found.Notices)
	}
	if t.parent.lost {
		t.s.opts.Log.Warn("a session's history is missing from blobs, or damaged; do all replicas use the same ones?", "session", t.found.UID)
		t.told = append(t.told, historyLost)
	}
	t.thread.Notice = strings.Join(t.told, "\n")
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return chat.Invalid("", "a session's name must be text of 1 to %d bytes", maxName)
	}
	return nil
}

func (t *Turn) findByName(ctx context.Context) error {
	req := t.req
	if err := checkName(req.Name); err != nil {
		return err
	}
	r, err := t.s.lookUp(ctx, req.Key, req.User, req.Name)
	if err != nil || r == nil || r.User != req.User {
		return err
	}
	if err := t.continueFrom(ctx, r, r.Head); err != nil {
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
	if err := t.continueFrom(ctx, r, t.req.Parent.Turn); err != nil {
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
	var names []string
	for _, fingerprint := range t.thread.Fingerprints() {
		names = appendPointerNames(names, t.req.Chat, fingerprint)
	}
	cut := max(len(names)-recentAnswers, 0)
	renewed, err := t.findAmong(ctx, names[cut:])
	// The older ones are read if they have to be, and otherwise now and then, to renew them.
	period := t.s.opts.TTL / 16
	if err == nil && (t.found == nil || !t.found.Updated.Truncate(period).Equal(t.s.opts.Now().Truncate(period))) {
		var older []string
		older, err = t.findAmong(ctx, names[:cut])
		renewed = append(renewed, older...)
	}
	if err != nil || t.found == nil {
		return err
	}
	return t.renew(ctx, renewed)
}

// recentAnswers is how many fingerprints are looked up first.
const recentAnswers = 64

// findAmong continues from the latest stored turn of those that pointers name, unless one
// is found already. It returns the names of the pointers and sessions that exist.
func (t *Turn) findAmong(ctx context.Context, names []string) (existing []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	values, err := t.s.opts.Store.Get(ctx, t.req.Key, names...)
	if err != nil {
		return nil, err
	}
	var hits []pointer
	var uids []string
	for i, raw := range slices.Backward(values) {
		if raw == nil {
			continue
		}
		var p pointer
		if err := store.Unmarshal(names[i], raw, format, &p); errors.Is(err, store.ErrDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		hits, existing = append(hits, p), append(existing, names[i])
		if !slices.Contains(uids, p.Session) {
			uids, existing = append(uids, p.Session), append(existing, recordName(p.Session))
		}
	}
	if len(hits) == 0 || t.found != nil {
		return existing, nil
	}
	records, err := t.s.records(ctx, t.req.Key, uids...)
	if err != nil {
		return nil, err
	}
	for _, p := range hits {
		if r := records[slices.Index(uids, p.Session)]; r != nil {
			return existing, t.continueFrom(ctx, r, p.Turn)
		}
	}
	return nil, nil
}

// continueFrom makes a turn of r, or with "" its beginning, the one to continue from.
func (t *Turn) continueFrom(ctx context.Context, r *record, turn string) (err error) {
	var st state
	if turn != "" {
		if st, err = t.s.loadState(ctx, r, turn); err != nil {
			return err
		}
	}
	st.Turns = history.Fit(st.Turns, t.req.HistoryTokens)
	t.found, t.from, t.parent = r, turn, st
	t.base, t.outside, t.notes = st.Totals, st.Outside, maps.Clone(st.Notes)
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
