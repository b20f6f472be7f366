package keys

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"toolgate/internal/store"
)

const recordFormat = 1

// A record is the whole state of one stored key or team after a change.
type record struct {
	V       int            `json:"v"`
	Name    string         `json:"name"`
	SHA256  string         `json:"sha256,omitempty"`
	Fields  map[string]any `json:"fields,omitempty"`
	Created time.Time      `json:"created_at"`
	Changed time.Time      `json:"changed_at"`
	Revoked bool           `json:"revoked,omitempty"`
}

// entry returns the key as the config file would have it.
func (rec record) entry() map[string]any {
	entry := map[string]any{"name": rec.Name, "key_sha256": rec.SHA256}
	maps.Copy(entry, rec.Fields)
	return entry
}

// A changeLog is the numbered list of all changes to stored keys, or to teams. A change is one
// atomic write, so it cannot be half made, and a reader that is up to date
// finds that out in one small round trip however many keys there are.
type changeLog struct {
	store  store.Store
	of     string // keys or teams
	length int
	last   []byte // the entry numbered length
}

func (j *changeLog) entryName(n int) string { return j.of + "/" + strconv.Itoa(n) }

// read returns the entries that are new. If the store has lost some that were
// read before, as a Redis failover can, it returns them all, and afresh is true.
func (j *changeLog) read(ctx context.Context) (changes []record, afresh bool, err error) {
	at := *j
	for batch := 1; ; batch = min(batch*8, 1024) {
		names := make([]string, batch+1)
		for i := range names {
			names[i] = j.entryName(at.length + i)
		}
		values, err := j.store.Get(ctx, "", names...)
		if err != nil {
			return nil, false, err
		}
		if !bytes.Equal(values[0], at.last) {
			at, changes, afresh = changeLog{store: j.store, of: j.of}, nil, true
			continue
		}
		for _, value := range values[1:] {
			if value == nil {
				*j = at
				return changes, afresh, nil
			}
			var rec record
			if err := store.Unmarshal("a record of the stored "+j.of, value, recordFormat, &rec); err != nil {
				return nil, false, err
			}
			changes = append(changes, rec)
			at.length, at.last = at.length+1, value
		}
	}
}

// append adds rec after the entries read so far, and reports false if another
// replica has added one there first.
func (j *changeLog) append(ctx context.Context, rec record) (bool, error) {
	rec.V = recordFormat
	value, err := json.Marshal(rec)
	if err != nil {
		return false, err
	}
	added, err := j.store.Swap(ctx, "", j.entryName(j.length+1), nil, value, 0)
	if added {
		j.length, j.last = j.length+1, value
	}
	return added, err
}
