// Package store keeps the small state that replicas share, in Redis, or for a
// single proxy in SQLite. One contract suite holds both to the same behaviour.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"toolgate/internal/disk"
)

// ErrUnavailable is wrapped by every failure to reach a store.
var ErrUnavailable = errors.New("the store is unavailable")

// A Store holds named values and sorted indexes. Each lives in a space: a key's
// name, or "" for what is global. A space is one hash slot of a Redis Cluster.
// A ttl of zero means for ever. All methods are safe for concurrent use.
type Store interface {
	// Get reads values in one round trip. A missing one is nil; an empty one is not.
	Get(ctx context.Context, space string, names ...string) ([][]byte, error)
	Put(ctx context.Context, space, name string, value []byte, ttl time.Duration) error
	// Swap writes next only if the value is still old, and reports whether it
	// was. A nil old stands for a missing value, and a nil next deletes.
	Swap(ctx context.Context, space, name string, old, next []byte, ttl time.Duration) (bool, error)
	// Touch gives a new ttl to those of the values that exist.
	Touch(ctx context.Context, space string, ttl time.Duration, names ...string) error
	Delete(ctx context.Context, space string, names ...string) error

	// Index adds a member to an index, or changes its score. Scores are exact
	// up to 2^53, which holds a Unix time in microseconds. Members never expire.
	Index(ctx context.Context, space, index, member string, score int64) error
	Unindex(ctx context.Context, space, index string, members ...string) error
	// Range lists up to limit members whose score is less than below, highest
	// first, and by descending name among equals. A limit of zero lists all.
	Range(ctx context.Context, space, index string, below int64, limit int) ([]Entry, error)

	// Publish tells the topic's present subscribers, on every replica. Messages
	// can be lost, so they only hasten what a reader would also find by polling.
	Publish(ctx context.Context, topic string, payload []byte) error
	// Subscribe delivers a topic's messages. The channel is closed when ctx ends.
	Subscribe(ctx context.Context, topic string) <-chan []byte

	// Purge removes all the values and indexes of a space.
	Purge(ctx context.Context, space string) error
	// Space says how much memory is left, where the store has a limit of its own.
	Space(ctx context.Context) (disk.Space, error)

	Ping(ctx context.Context) error
	// Close also closes the connection that the store was made from.
	Close() error
}

// Entry is a member of an index.
type Entry struct {
	Member string
	Score  int64
}

// backlog is how many messages wait for a slow subscriber before some are lost.
const backlog = 256

// unavailable marks a back end's error, unless the caller itself gave up.
func unavailable(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}
