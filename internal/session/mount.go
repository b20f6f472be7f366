package session

import (
	"bytes"
	"context"
	"path/filepath"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
)

// A mountLock makes one request, of all keys and replicas, the writer of a host
// folder. The nil lock is that of a workspace that needs none.
type mountLock struct {
	s     *Sessions
	name  string
	token []byte
	freed atomic.Bool
}

// lockMount waits for the lock, unless an earlier attempt at the same run has it. run is "" for a route.
func (s *Sessions) lockMount(ctx context.Context, c Caller, run string) (*mountLock, error) {
	if c.Workspace.Mount == "" || c.Workspace.ReadOnly {
		return nil, nil
	}
	folder := filepath.Clean(c.Workspace.Mount)
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	m := &mountLock{s: s, name: "mount/" + digest(folder)[:32], token: []byte(run + " " + nonce(16))}
	if err := s.await(ctx, func() (bool, error) { return m.take(ctx, run) }); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *mountLock) take(ctx context.Context, run string) (taken bool, err error) {
	err = store.UpdateFrom(ctx, m.s.opts.Store, "", m.name, nil, func(old []byte) ([]byte, time.Duration, error) {
		taken = old == nil || run != "" && bytes.HasPrefix(old, []byte(run+" "))
		if !taken {
			return nil, 0, store.ErrUnchanged
		}
		return m.token, leaseTime, nil
	})
	return taken && err == nil, err
}

func (m *mountLock) swap(ctx context.Context, old, next []byte) (bool, error) {
	return m.s.opts.Store.Swap(ctx, "", m.name, old, next, leaseTime)
}

// renew reports whether the lock is known to have gone to someone else.
func (m *mountLock) renew(ctx context.Context) (lost bool) {
	if m == nil || m.freed.Load() {
		return false
	}
	held, err := m.swap(ctx, m.token, m.token)
	if !held && err == nil && !m.freed.Load() {
		held, err = m.swap(ctx, nil, m.token)
	}
	return !held && err == nil && !m.freed.Load()
}

// unlock can fail only by leaving the lock to run out.
func (m *mountLock) unlock(ctx context.Context) {
	if m == nil || m.freed.Swap(true) {
		return
	}
	ctx, cancel := detach(ctx, storeTimeout)
	defer cancel()
	_, _ = m.swap(ctx, m.token, nil)
}
