// Package storetest gives tests a real store, and a bad network to reach it over.
package storetest

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"

	"toolgate/internal/store"
)

// New returns a SQLite store that lasts as long as the test. It works inside a
// synctest bubble, and several replicas may share it.
func New(t testing.TB) store.Store {
	t.Helper()
	db, err := store.OpenSQLite(filepath.Join(t.TempDir(), "store.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return store.NewSQLite(db)
}

// Lossy is one replica's way to a store. It loses every message that the
// replica publishes, and while Down is set, reads fail.
type Lossy struct {
	store.Store
	Down atomic.Bool
}

// Publish does nothing.
func (*Lossy) Publish(context.Context, string, []byte) error { return nil }

// Get fails while Down is set.
func (l *Lossy) Get(ctx context.Context, space string, names ...string) ([][]byte, error) {
	if l.Down.Load() {
		return nil, store.ErrUnavailable
	}
	return l.Store.Get(ctx, space, names...)
}
