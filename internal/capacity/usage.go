package capacity

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/blob"
	"toolgate/internal/store"
)

const (
	usageName = "storage/used"
	// A replica shares what it has written once that is shareAt bytes, and reads
	// what others have every shareEvery.
	shareAt, shareEvery = 1 << 20, time.Second
	// trusted is how long a count stands, so that no replica's lost part is missed for good.
	trusted = time.Hour
)

// A usage is at least what a key keeps. Writes add to it, and deletions do not
// take from it: the blobs are counted again before anything is refused.
type usage struct {
	Bytes   int64     `json:"bytes"`
	Blobs   int64     `json:"blobs"`
	Counted time.Time `json:"counted"`
}

func (u usage) plus(more usage) usage {
	return usage{u.Bytes + more.Bytes, u.Blobs + more.Blobs, u.Counted}
}

// A tally is one replica's view of a key's usage. Only keys that were asked about have one.
type tally struct {
	opts *Options
	key  string

	mu       sync.Mutex
	shared   usage // as last read from the store
	own      usage // written here since
	synced   time.Time
	mayCount time.Time // so that counting takes at most a tenth of the time
}

func (g *Guard) tallyOf(key string) *tally {
	t, _ := g.tallies.LoadOrStore(blob.KeyPrefix(key), &tally{opts: &g.opts, key: key})
	return t.(*tally)
}

func (t *tally) read(ctx context.Context, recount bool) (usage, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	recount = recount && time.Now().After(t.mayCount)
	if recount || time.Since(t.synced) > shareEvery {
		if err := t.sync(ctx, recount); err != nil {
			return usage{}, err
		}
	}
	return t.shared.plus(t.own), nil
}

func (t *tally) sync(ctx context.Context, recount bool) error {
	var next, counted usage
	err := store.Update(ctx, t.opts.Records, t.key, usageName, func(old []byte) (_ []byte, _ time.Duration, err error) {
		next = usage{}
		known := json.Unmarshal(old, &next) == nil && time.Since(next.Counted) < trusted
		switch {
		case known && !recount && t.own.Blobs == 0:
			return nil, 0, store.ErrUnchanged
		case known && !recount:
			next = next.plus(t.own)
		case counted.Counted.IsZero():
			if counted, err = t.count(ctx); err != nil {
				return nil, 0, err
			}
			fallthrough
		default:
			next = counted
		}
		data, err := json.Marshal(next)
		return data, trusted, err
	})
	if err == nil {
		t.shared, t.own, t.synced = next, usage{}, time.Now()
	}
	return err
}

func (t *tally) count(ctx context.Context) (usage, error) {
	u := usage{Counted: time.Now()}
	for info, err := range t.opts.Blobs.List(ctx, blob.KeyPrefix(t.key)) {
		if err != nil {
			return u, err
		}
		u = u.plus(usage{Bytes: info.Size, Blobs: 1})
	}
	t.mayCount = time.Now().Add(9 * time.Since(u.Counted))
	return u, nil
}

func (t *tally) add(ctx context.Context, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.own = t.own.plus(usage{Bytes: size, Blobs: 1})
	if t.own.Bytes >= shareAt {
		_ = t.sync(ctx, false) // it stays in own until next time
	}
}

// Blobs returns the store of blobs, counting what is put there.
func (g *Guard) Blobs() blob.Store { return counted{g.opts.Blobs, g} }

type counted struct {
	blob.Store
	guard *Guard
}

var prefixLength = len(blob.KeyPrefix(""))

func (c counted) tally(name string) *tally {
	t, _ := c.guard.tallies.Load(name[:min(len(name), prefixLength)])
	found, _ := t.(*tally)
	return found
}

func (c counted) Put(ctx context.Context, name string, r io.Reader, size int64) error {
	err := c.Store.Put(ctx, name, r, size)
	if t := c.tally(name); t != nil && err == nil {
		t.add(ctx, size)
	}
	return err
}

// Delete lets the key's next refusal rest on a new count.
func (c counted) Delete(ctx context.Context, name string) error {
	err := c.Store.Delete(ctx, name)
	if t := c.tally(name); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.mayCount = time.Time{}
	}
	return err
}

// Purge removes all that a key keeps in the blobs and in its space of the store,
// and returns how many blobs that was.
func (g *Guard) Purge(ctx context.Context, key string) (blobs int, _ error) {
	g.tallies.Delete(blob.KeyPrefix(key))
	var deletes errgroup.Group
	deletes.SetLimit(16)
	for info, err := range g.opts.Blobs.List(ctx, blob.KeyPrefix(key)) {
		if err != nil {
			return 0, errors.Join(err, deletes.Wait())
		}
		blobs++
		deletes.Go(func() error { return g.opts.Blobs.Delete(ctx, info.Name) })
	}
	if err := deletes.Wait(); err != nil {
		return 0, err
	}
	return blobs, g.opts.Records.Purge(ctx, key)
}
