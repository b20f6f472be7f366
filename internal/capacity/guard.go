// Package capacity decides whether there is room for more: in the stores, within
// a key's limit, and among the requests in flight. It refuses new data before a
// store is full, so that pausing, deleting and counting money always have room.
package capacity

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/docker/go-units"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/disk"
	"toolgate/internal/store"
)

const (
	// A store keeps a tenth of its space in reserve, and a disk at most maxDiskReserve.
	maxDiskReserve = 128 << 20
	// fresh is how long a reading from Redis is used.
	fresh = 250 * time.Millisecond

	// What one blob costs beyond its bytes: the rest of a page on a disk, and in
	// Redis, as a guess, the records that come with it.
	diskPerBlob, redisPerBlob = 4096, 512
)

// Options are what a Guard watches.
type Options struct {
	Records store.Store
	Blobs   blob.Store
	DataDir string
	Shared  func() bool            // whether there is more than one key
	Limit   func(key string) int64 // its limits.storage, or 0
	Log     *slog.Logger
}

// A Guard knows how much room is left. It is safe for concurrent use.
type Guard struct {
	opts    Options
	ballast *disk.Ballast
	tallies sync.Map // of *tally, by the key's prefix

	mu      sync.Mutex
	redis   disk.Space
	checked time.Time
	full    string // as last logged
}

// New returns a Guard. What is stored must go through its Blobs to be counted.
func New(o Options) *Guard {
	g := &Guard{opts: o, ballast: disk.NewBallast(o.DataDir)}
	g.ballast.Restore()
	return g
}

// A Level is the state of one store that has a limit.
type Level struct {
	Store string // data_dir, blobs or redis
	disk.Space
	Room int64 // for new data: what is free beyond the reserve

	weigh func(usage) int64 // how much of the store a key takes
}

// Levels measures the stores.
func (g *Guard) Levels(ctx context.Context) []Level {
	redis := g.refresh(ctx)
	onDisk := func(u usage) int64 { return u.Bytes + diskPerBlob*u.Blobs }
	var levels []Level
	for _, l := range []Level{
		{Store: "blobs", Space: g.opts.Blobs.Space(), weigh: onDisk},
		{Store: "data_dir", Space: disk.Measure(g.opts.DataDir)},
		{Store: "redis", Space: redis, weigh: func(u usage) int64 { return redisPerBlob * u.Blobs }},
	} {
		reserve := l.Total / 10
		if l.Store != "redis" {
			reserve = min(reserve, maxDiskReserve)
		}
		if l.Total > 0 {
			l.Room = max(l.Free-reserve, 0)
			levels = append(levels, l)
		}
	}
	return levels
}

// refresh does what is too slow for every call: it restores the ballast, and reads
// Redis. The last reading stays while another caller is reading, or Redis does not answer.
func (g *Guard) refresh(ctx context.Context) (redis disk.Space) {
	g.mu.Lock()
	last, stale := g.redis, time.Since(g.checked) > fresh
	if stale {
		g.checked = time.Now()
	}
	g.mu.Unlock()
	if !stale {
		return last
	}
	g.ballast.Restore()
	now, err := g.opts.Records.Space(ctx)
	if err != nil {
		return last
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.redis = now
	return now
}

// Full returns the refusal that new data gets because a store is full, or nil.
func (g *Guard) Full(ctx context.Context) *chat.Error { return g.checkFull(ctx, g.Levels(ctx)) }

// checkFull also logs when a store fills up, and when there is room again.
func (g *Guard) checkFull(ctx context.Context, levels []Level) *chat.Error {
	for _, l := range levels {
		if l.Room == 0 {
			g.logChange(ctx, l.Store)
			return l.refusal()
		}
	}
	g.logChange(ctx, "")
	return nil
}

func (g *Guard) logChange(ctx context.Context, full string) {
	g.mu.Lock()
	was := g.full
	g.full = full
	g.mu.Unlock()
	switch {
	case was == full:
	case full == "":
		g.opts.Log.InfoContext(ctx, "there is room for new data again")
	default:
		g.opts.Log.ErrorContext(ctx, "a store is full, and new data is refused; delete sessions, purge a key or add space", "store", full)
	}
}

func (l Level) refusal() *chat.Error {
	return &chat.Error{Status: http.StatusServiceUnavailable, Code: "store_unavailable", RetryAfter: 10 * time.Second,
		Message: fmt.Sprintf("the proxy's storage (%s) is full, so it takes no new data; delete sessions or files, or ask the operator for more space", l.Store)}
}

// Admit returns nil if a key may store more bytes.
// A refusal is a *chat.Error: 413 storage_full, or 503 if a store is full.
func (g *Guard) Admit(ctx context.Context, key string, bytes int64) error {
	bytes = max(bytes, 1)
	levels := g.Levels(ctx)
	if refusal := g.checkFull(ctx, levels); refusal != nil {
		return refusal
	}
	if room, refusal := g.room(ctx, levels, key, bytes); room < bytes {
		return refusal
	}
	return nil
}

// RoomForCheckpoint returns how many more bytes of files a key may save. The work
// was admitted and is done, and files go to the blobs, so no other store counts.
func (g *Guard) RoomForCheckpoint(ctx context.Context, key string, want int64) int64 {
	blobs := slices.DeleteFunc(g.Levels(ctx), func(l Level) bool { return l.Store != "blobs" })
	room, _ := g.room(ctx, blobs, key, want)
	return room
}

// room returns how many more bytes a key may store, and the refusal that more would
// get. Below want the figure is exact, and above it may be too low.
func (g *Guard) room(ctx context.Context, levels []Level, key string, want int64) (int64, error) {
	limit := g.opts.Limit(key)
	// A key's usage matters only if it has a limit, or could be crowding others out.
	most := usage{Bytes: math.MaxInt32 << 20, Blobs: math.MaxInt32}
	if room, refusal := g.roomGiven(levels, 0, most); limit == 0 && room >= want {
		return room, refusal
	}
	for recount := false; ; recount = true {
		used, err := g.tallyOf(key).read(ctx, recount)
		if err != nil {
			return 0, err
		}
		if room, refusal := g.roomGiven(levels, limit, used); room >= want || recount {
			return room, refusal
		}
	}
}

func (g *Guard) roomGiven(levels []Level, limit int64, used usage) (room int64, refusal error) {
	room = math.MaxInt64
	bound := func(to int64, why func() *chat.Error) {
		if to < room {
			room, refusal = max(to, 0), why()
		}
	}
	overLimit := func(format string, args ...any) func() *chat.Error {
		return func() *chat.Error {
			return &chat.Error{Status: http.StatusRequestEntityTooLarge, Code: "storage_full",
				Message: fmt.Sprintf(format, args...) + "; delete sessions or files to store more"}
		}
	}
	if limit > 0 {
		bound(limit-used.Bytes, overLimit("this key keeps %s, and limits.storage allows %s", size(used.Bytes), size(limit)))
	}
	for _, l := range levels {
		if l.Store == "blobs" {
			bound(l.Room, l.refusal)
		}
		if l.weigh == nil || !g.opts.Shared() {
			continue
		}
		// Bytes of contents do not go into Redis, so there the answer is all or nothing.
		if fair := share(min(l.weigh(used), l.Total-l.Free), l.Room); l.Store == "blobs" || fair <= 0 {
			bound(fair, overLimit("the proxy's storage (%s) is nearly full, and what is left is kept for other keys", l.Store))
		}
	}
	return room, refusal
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// Urgent readies the stores for work that must succeed even if they are full,
// and returns the context for it. See [store.Urgent].
func (g *Guard) Urgent(ctx context.Context) context.Context {
	g.ballast.Release()
	return store.Urgent(ctx)
}
