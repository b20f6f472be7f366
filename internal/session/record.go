package session

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/workspace"
)

// format is the version of every record and blob that this package writes.
const format = 2

// Totals are a session's counters, over all its requests.
type Totals struct {
	Rounds    int     `json:"rounds"`
	ToolCalls int     `json:"tool_calls"`
	CostUSD   float64 `json:"cost_usd"`
}

func (t Totals) plus(more Totals) Totals {
	return Totals{t.Rounds + more.Rounds, t.ToolCalls + more.ToolCalls, t.CostUSD + more.CostUSD}
}

// A record is a session in the store. It is only ever written by
// compare-and-set, so it is also the lease and the fence; see lease.
type record struct {
	V int `json:"v"`
	// UID is unique across keys, and across sessions that had the same name.
	UID  string `json:"uid"`
	Key  string `json:"key"`
	User string `json:"user,omitempty"`
	Name string `json:"name,omitempty"`
	// Chat is the name of the conversation that it is a branch of, if that has one.
	Chat     string `json:"chat,omitempty"`
	UserName string `json:"user_name,omitempty"`
	// Family names the sessions that share an archive: a session and its forks, by
	// its UID, or all of a key's sessions in one mounted folder.
	Family     string    `json:"family"`
	ForkedFrom string    `json:"forked_from,omitempty"`
	Secret     string    `json:"secret"` // signs links
	Title      string    `json:"title,omitempty"`
	Model      string    `json:"model,omitempty"`
	Created    time.Time `json:"created"`
	Updated    time.Time `json:"updated"`

	Holder string    `json:"holder,omitempty"` // the claim's token
	Until  time.Time `json:"until,omitzero"`
	// Epoch rises when a claim is taken from a holder who may still be at work.
	Epoch int `json:"epoch,omitempty"`
	// Sandbox is the only one, on any replica, that is in step with Timeline.
	Sandbox string `json:"sandbox,omitempty"`
	// SandboxReplaced says that a route replaced the sandbox, and the model does not know.
	SandboxReplaced bool `json:"untold,omitempty"`
	// Notices are what else the model has yet to be told.
	Notices []string `json:"notices,omitempty"`

	Head  string `json:"head,omitempty"` // the last finished turn
	Turns int    `json:"turns,omitempty"`
	// Unfinished says that a turn began after Head and has not finished.
	Unfinished bool   `json:"spoiled,omitempty"`
	Run        string `json:"run,omitempty"`    // of the last turn to begin
	Start      string `json:"start,omitempty"`  // the id of the checkpoint that the last turn began with
	Origin     int    `json:"origin,omitempty"` // the number of the checkpoint that the first turn began with
	Stopped    string `json:"stopped,omitempty"`
	Entries    int    `json:"entries,omitempty"` // in the transcript
	Totals     Totals `json:"totals"`
	Outside    bool   `json:"outside,omitempty"`

	Mount    string             `json:"mount,omitempty"`
	ReadOnly bool               `json:"read_only,omitempty"`
	Timeline workspace.Timeline `json:"timeline"`
	SweepAt  time.Time          `json:"sweep_at,omitzero"`

	raw []byte // as read from the store; nil for a new session
}

func (s *Sessions) newRecord(c Caller, name string) *record {
	uid := "s_" + nonce(20)
	if name != "" {
		uid = namedSlot(c.User, name) + "-" + nonce(16)
	}
	now := s.opts.Now().UTC()
	r := &record{V: format, UID: uid, Key: c.Key, User: c.User, Name: name, Family: uid, Secret: rand.Text(), Created: now}
	if c.Workspace.Mount != "" && !c.Workspace.ReadOnly {
		r.Family = mountFamily + digest(c.Workspace.Mount)[:24]
	}
	r.resetWorkspace(c, now)
	return r
}

// id is what the session's own key calls it.
func (r *record) id() string {
	if r.Name != "" {
		return r.Name
	}
	return r.UID
}

func (r *record) claimed(now time.Time) bool { return r.Holder != "" && now.Before(r.Until) }

// poolName is the session's name in the pool. A holder whose claim was taken keeps
// the old name, and so never shares a sandbox with its successor.
func (r *record) poolName() string { return fmt.Sprintf("%s.%d", r.UID, r.Epoch) }

func (r *record) hasWorkspaceOf(c Caller) bool {
	return r.Mount == c.Workspace.Mount && r.ReadOnly == c.Workspace.ReadOnly
}

// resetWorkspace forgets all checkpoints, which are of no use in another folder.
func (r *record) resetWorkspace(c Caller, now time.Time) {
	r.Mount, r.ReadOnly, r.Timeline = c.Workspace.Mount, c.Workspace.ReadOnly, workspace.Timeline{}
	if r.Mount == "" {
		r.Timeline = workspace.NewTimeline(now)
	}
}

// followTimeline makes the head turn continue from the current checkpoint, after
// files changed between turns. A later regenerate then sees that change too.
func (r *record) followTimeline() {
	byFingerprint := r.Name == "" || r.Chat != ""
	if byFingerprint && r.Turns > 0 && !r.Unfinished {
		r.Timeline = r.Timeline.Pin(r.Turns)
	}
}

func namedSlot(user, name string) string { return "n_" + digest(user, name)[:24] }

// recordName leaves out what tells apart sessions of the same name.
func recordName(uid string) string {
	slot, _, _ := strings.Cut(uid, "-")
	return "session/" + slot
}

// records reads sessions in one round trip. A missing one is nil.
func (s *Sessions) records(ctx context.Context, key string, uids ...string) ([]*record, error) {
	names := make([]string, len(uids))
	for i, uid := range uids {
		names[i] = recordName(uid)
	}
	values, err := s.opts.Store.Get(ctx, key, names...)
	if err != nil {
		return nil, err
	}
	found := make([]*record, len(uids))
	for i, raw := range values {
		r, err := decodeRecord(names[i], raw)
		if errors.Is(err, store.ErrDamaged) { // it would block its name for good
			s.opts.Log.WarnContext(ctx, "a session's record is damaged, and the session is given up", "key", key, "error", err)
			r = nil
			_, err = s.opts.Store.Swap(ctx, key, names[i], raw, nil, 0)
		}
		if err != nil {
			return nil, err
		}
		if r != nil && (r.UID == uids[i] || !strings.Contains(uids[i], "-")) {
			found[i] = r
		}
	}
	return found, nil
}

// decodeRecord returns nil for a missing value.
func decodeRecord(name string, raw []byte) (*record, error) {
	if raw == nil {
		return nil, nil
	}
	r := &record{raw: raw}
	return r, store.Unmarshal(name, raw, format, r)
}

func (s *Sessions) record(ctx context.Context, key, uid string) (*record, error) {
	found, err := s.records(ctx, key, uid)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// existing is record, with ErrNotFound for a missing one.
func (s *Sessions) existing(ctx context.Context, key, uid string) (*record, error) {
	r, err := s.record(ctx, key, uid)
	if r == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return r, nil
}

// lookUp finds what a client means by id: its own name for a session, or else
// an id that the proxy gave out. Naming no end user reaches all of the latter.
func (s *Sessions) lookUp(ctx context.Context, key, user, id string) (*record, error) {
	uids := []string{namedSlot(user, id)}
	if strings.HasPrefix(id, "s_") && len(id) <= maxName {
		uids = append(uids, id)
	}
	found, err := s.records(ctx, key, uids...)
	for _, r := range found {
		switch {
		case r == nil || user != "" && r.User != user:
		case r.Chat == id:
			return s.latestBranch(ctx, r)
		default:
			return r, nil
		}
	}
	return nil, err
}

// encode leaves "<" alone, so that messages come back in the bytes they had.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only this package's own types and validated messages come here
	}
	return out.Bytes()
}

func nonce(length int) string { return strings.ToLower(rand.Text()[:length]) }

func digest(fields ...string) string {
	h := sha256.New()
	writeFields(h, fields...)
	return hex.EncodeToString(h.Sum(nil))
}

func writeFields(w io.Writer, fields ...string) {
	for _, field := range fields {
		_, _ = fmt.Fprintf(w, "%d:%s", len(field), field)
	}
}
