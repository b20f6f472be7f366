// Package people keeps what to call each end user. Apps send an opaque id, which
// owns the sessions and the budgets, and beside it a name or an e-mail address.
package people

import (
	"context"
	"sync"
	"time"

	"toolgate/internal/store"
)

const (
	// keep outlasts the reports that a name appears in.
	keep = 400 * 24 * time.Hour
	// maxKnown bounds the names that a replica remembers having written.
	maxKnown = 10_000
)

// Names is safe for concurrent use.
type Names struct {
	Store store.Store

	mu    sync.Mutex
	known map[person]string
	since time.Time
}

type person struct{ key, user string }

func recordName(user string) string { return "person/" + user }

// Remember writes a name, unless this replica has written the same today. A name
// is only for people to read, so a failure waits for that user's next request.
func (n *Names) Remember(ctx context.Context, key, user, name string) {
	n.mu.Lock()
	if n.known == nil || len(n.known) >= maxKnown || time.Since(n.since) > 24*time.Hour {
		n.known, n.since = map[person]string{}, time.Now()
	}
	written := n.known[person{key, user}] == name
	n.mu.Unlock()
	if written || n.Store.Put(ctx, key, recordName(user), []byte(name), keep) != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known[person{key, user}] = name
}

// Reader returns a function that gives a user's name, or "". It reads each one
// once, and is for one goroutine and one report.
func (n *Names) Reader(ctx context.Context) func(key, user string) string {
	read := map[person]string{}
	return func(key, user string) string {
		name, ok := read[person{key, user}]
		if !ok && user != "" {
			if values, err := n.Store.Get(ctx, key, recordName(user)); err == nil {
				name = string(values[0])
			}
			read[person{key, user}] = name
		}
		return name
	}
}
