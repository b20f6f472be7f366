package session

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"toolgate/internal/retry"
	"toolgate/internal/store"
)

const (
	// leaseTime is how long a claim outlives a dead replica. It is well below
	// the time that another request will wait.
	leaseTime = 15 * time.Second
	// storeTimeout bounds store calls that no request is waiting for.
	storeTimeout = 10 * time.Second
)

// A lease is the right to write one session. Every write is a compare-and-set
// against the bytes last written, so once another has taken the session or
// deleted it, all further writes fail. Clocks only decide when taking is
// allowed: a wrong one can end a turn early, but cannot let two write.
type lease struct {
	s     *Sessions
	token string
	mount *mountLock // nil without a writable mount

	mu    sync.Mutex
	rec   record
	ended bool
	timer *time.Timer
}

// take claims a session as it was read, and applies change in the same write.
// It returns nil if the session is claimed or has changed since.
func (s *Sessions) take(ctx context.Context, r *record, mount *mountLock, change func(*record)) (*lease, error) {
	if r.claimed(s.opts.Now()) {
		return nil, nil
	}
	l := &lease{s: s, token: nonce(16), mount: mount, rec: *r}
	next := *r
	if next.Holder != "" {
		next.Epoch++
	}
	next.Holder, next.Updated = l.token, s.opts.Now().UTC()
	change(&next)

	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.write(ctx, next); errors.Is(err, ErrClaimLost) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if next.Epoch != r.Epoch {
		s.opts.Pool.Discard(r.poolName())
	}
	s.leases.Store(l.token, l)
	l.timer = time.AfterFunc(leaseTime/3, l.renew)
	return l, nil
}

// read returns the record as last written.
func (l *lease) read() *record {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.rec
	return &r
}

func (l *lease) lost() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// commit changes the record, or fails with ErrClaimLost.
func (l *lease) commit(ctx context.Context, change func(*record)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return ErrClaimLost
	}
	next := l.rec
	change(&next)
	err := l.write(ctx, next)
	if errors.Is(err, ErrClaimLost) {
		l.lose()
	} else if err == nil && next.Holder == "" {
		l.end()
	}
	return err
}

// release makes a last change and frees the claim.
func (l *lease) release(ctx context.Context, change func(*record)) error {
	return l.commit(ctx, func(r *record) {
		change(r)
		r.Holder, r.Updated = "", l.s.opts.Now().UTC()
	})
}

// abandon stops renewing, so that a claim that could not be freed runs out.
func (l *lease) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end()
}

func (l *lease) write(ctx context.Context, next record) error {
	ttl := l.s.opts.TTL
	next.V, next.Until = format, time.Time{}
	if next.Holder != "" {
		next.Until, ttl = l.s.opts.Now().Add(leaseTime).UTC(), ttl+leaseTime
	}
	next.raw = encode(next)
	name := recordName(next.UID)
	err := store.UpdateFrom(ctx, l.s.opts.Store, next.Key, name, l.rec.raw, func(old []byte) ([]byte, time.Duration, error) {
		if bytes.Equal(old, l.rec.raw) || bytes.Equal(old, next.raw) {
			return next.raw, ttl, nil
		}
		// A write of this lease's own may have landed while its reply was lost.
		stored, err := decodeRecord(name, old)
		if err == nil && (stored == nil || stored.Holder != l.token) {
			err = ErrClaimLost
		}
		return next.raw, ttl, err
	})
	if err == nil {
		l.rec = next
	}
	return err
}

// renew goes on after a failure: a store that comes back in time costs nothing.
func (l *lease) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	mountLost := l.mount.renew(ctx)
	_ = l.commit(ctx, func(*record) {})

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ended:
	case mountLost:
		l.lose()
	default:
		l.timer.Reset(leaseTime / 3)
	}
}

// lose also stops whatever still runs in the sandbox, which on a mount would go
// on changing the new holder's files.
func (l *lease) lose() {
	l.end()
	l.s.opts.Pool.Discard(l.rec.poolName())
}

func (l *lease) end() {
	l.s.leases.Delete(l.token)
	l.ended = true
	l.timer.Stop()
}

// await calls try until it succeeds, and gives up with ErrBusy.
func (s *Sessions) await(ctx context.Context, try func() (bool, error)) error {
	deadline := time.Now().Add(s.patience)
	pause := retry.Backoff{First: 5 * time.Millisecond, Max: 100 * time.Millisecond}
	for {
		if done, err := try(); done || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return ErrBusy
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}
