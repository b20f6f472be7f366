package run

import (
	"context"
	"time"

	"toolgate/internal/session"
	"toolgate/internal/store"
)

const (
	// format is the version of the records and blobs that this package writes.
	format = 1

	// leaseTime is how long a run outlives a dead replica, and renewEvery how
	// soon a live one shows. They are short, because a client's retry waits for them.
	leaseTime  = 5 * time.Second
	renewEvery = time.Second

	// A record is kept for so long after its last write.
	repeatWindow = 10 * time.Minute
	lastingTime  = 24 * time.Hour

	// storeTimeout bounds a write, which must not stop half-way because a client has left.
	storeTimeout = 10 * time.Second
)

// A record is a run in the store, in its key's space. It is only ever written by
// compare-and-set, so it is also the lease and the fence: a replica that has lost
// the run can start no further call. It holds no credential, and its parts of
// any size move to blobs beyond inlineLimit.
type record struct {
	V       int    `json:"v"`
	ID      string `json:"id"`
	Request string `json:"request"`           // see Run.requestHash
	Lasting bool   `json:"lasting,omitempty"` // see Run.lasting

	Holder    string    `json:"holder,omitempty"` // the token of whoever leads the run
	Until     time.Time `json:"until,omitzero"`
	Attached  bool      `json:"attached,omitempty"` // the holder has its own client
	Followed  time.Time `json:"followed,omitzero"`  // until when another request waits for the answer
	Takeovers int       `json:"attempts,omitempty"` // how often another replica has taken up a background run

	Aborted bool `json:"aborted,omitempty"`
	Ended   bool `json:"ended,omitempty"` // Log is complete

	Progress   progress `json:"progress,omitzero"`
	Round      parcel   `json:"round,omitzero"` // the open round, if a call of it has started
	Log        page     `json:"log,omitzero"`
	Background parcel   `json:"background,omitzero"`

	raw []byte // as it is in the store
}

// progress is how far a run has come. Its complete rounds are in its session's transcript.
type progress struct {
	session.Place
	Rounds  int      `json:"rounds,omitempty"`  // that were complete; the transcript may be one ahead
	Counted int      `json:"counted,omitempty"` // of those, towards the limit on iterations
	Spent   Spending `json:"spent,omitzero"`
	Notices []string `json:"notices,omitempty"`
}

func recordName(id string) string { return "run/" + id }

func (r *record) isLed(now time.Time) bool { return r.Holder != "" && now.Before(r.Until) }

// awaitedUntil is how long the run is known to have a client.
func (r *record) awaitedUntil() time.Time {
	if r.Attached && r.Until.After(r.Followed) {
		return r.Until
	}
	return r.Followed
}

// take makes a new holder the only one who can write the run's progress.
func (r *record) take(holder string, now time.Time) {
	r.Holder, r.Until = holder, now.Add(leaseTime)
}

func (r *record) lifetime() time.Duration {
	if r.Lasting {
		return lastingTime
	}
	return repeatWindow + leaseTime
}

// decodeRecord returns nil for a missing value.
func decodeRecord(raw []byte) (*record, error) {
	if raw == nil {
		return nil, nil
	}
	r := &record{raw: raw}
	return r, store.Unmarshal("the record of a run", raw, format, r)
}

// load reads records in one round trip. A missing one is nil.
func (r *Runner) load(ctx context.Context, key string, ids ...string) ([]*record, error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = recordName(id)
	}
	values, err := r.Store.Get(ctx, key, names...)
	records := make([]*record, len(ids))
	for i := 0; i < len(values) && err == nil; i++ {
		records[i], err = decodeRecord(values[i])
	}
	return records, err
}

// updateRecord returns a record as change has left it. Nil stands for a missing one,
// both ways, and store.ErrUnchanged for no write. expected spares a read if it is right.
func updateRecord(ctx context.Context, s store.Store, key, id string, expected *record, change func(*record) (*record, error)) (next *record, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	apply := func(old []byte) (_ []byte, _ time.Duration, err error) {
		if expected != nil && string(old) == string(expected.raw) {
			next = new(*expected)
		} else if next, err = decodeRecord(old); err != nil {
			return nil, 0, err
		}
		changed, err := change(next)
		if err != nil {
			return nil, 0, err
		}
		next = changed
		if next == nil {
			return nil, 0, nil
		}
		next.raw, err = encode(next)
		return next.raw, next.lifetime(), err
	}
	if expected == nil {
		err = store.Update(ctx, s, key, recordName(id), apply)
	} else {
		err = store.UpdateFrom(ctx, s, key, recordName(id), expected.raw, apply)
	}
	return next, err
}
