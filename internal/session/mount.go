package session

import (
	"bytes"
	"context"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/workspace"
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

// mountFamily begins the family of all the sessions of one key in one folder.
const mountFamily = "m_"

// relative returns the newest of the family's other sessions that is alive and passes a test, or nil.
func (s *Sessions) relative(ctx context.Context, r *record, wanted func(*record) bool) (*record, error) {
	newest, err := s.opts.Store.Range(ctx, r.Key, forksIndex(r.Family), math.MaxInt64, 8)
	if err != nil {
		return nil, err
	}
	var uids []string
	for _, e := range newest {
		uids = append(uids, e.Member)
	}
	records, err := s.records(ctx, r.Key, uids...)
	for _, other := range records {
		if other != nil && other.UID != r.UID && wanted(other) {
			return other, nil
		}
	}
	return nil, err
}

// seed finds the checkpoint of the same folder on which r's first can build.
func (s *Sessions) seed(ctx context.Context, r *record) (*workspace.Seed, error) {
	other, err := s.relative(ctx, r, func(other *record) bool { return other.Mount == r.Mount && len(other.Timeline.Checkpoints) > 0 })
	if other == nil {
		return nil, err
	}
	c := other.Timeline.Current()
	return &workspace.Seed{Checkpoint: c, Kept: func(ctx context.Context) (bool, error) {
		now, err := s.record(ctx, r.Key, other.UID)
		return now != nil && now.Timeline.Current().Manifest == c.Manifest, err
	}}, nil
}
