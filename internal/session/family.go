package session

import (
	"context"
	"math"
	"slices"

	"toolgate/internal/workspace"
)

// mountFamily begins the family of all the sessions of one key in one folder.
const mountFamily = "m_"

func forksIndex(family string) string { return "forks/" + family }

// forks lists the UIDs of up to limit sessions that have joined a family, the newest first, or with 0 of all.
func (s *Sessions) forks(ctx context.Context, key, family string, limit int) ([]string, error) {
	entries, err := s.opts.Store.Range(ctx, key, forksIndex(family), math.MaxInt64, limit)
	uids := make([]string, len(entries))
	for i, e := range entries {
		uids[i] = e.Member
	}
	return uids, err
}

// joinFamily sees that the collector knows of a new session.
func (s *Sessions) joinFamily(ctx context.Context, r *record) error {
	if r.Family == r.UID {
		return s.sweepAt(ctx, r.Key, r.Family, r.Updated.Add(s.opts.TTL))
	}
	err := s.opts.Store.Index(ctx, r.Key, forksIndex(r.Family), r.UID, r.Created.UnixMicro())
	if err != nil || r.ForkedFrom != "" {
		return err
	}
	// A family with a living member has a sweep due already, which must not be put off.
	if other, err := s.relative(ctx, r, func(*record) bool { return true }); other != nil || err != nil {
		return err
	}
	return s.sweepAt(ctx, r.Key, r.Family, r.Updated.Add(min(grace, s.opts.TTL)))
}

// members reads a family's sessions by UID, with nil for a dead one. It reads
// again if a fork appeared meanwhile, which might hold on to a checkpoint that
// its parent has just dropped.
func (s *Sessions) members(ctx context.Context, key, family string) (map[string]*record, error) {
	var uids []string
	var records []*record
	for {
		forks, err := s.forks(ctx, key, family, 0)
		if err != nil {
			return nil, err
		}
		latest := slices.Insert(forks, 0, family)
		if slices.Equal(latest, uids) {
			break
		}
		uids = latest
		if records, err = s.records(ctx, key, uids...); err != nil {
			return nil, err
		}
	}
	members := make(map[string]*record, len(uids))
	for i, uid := range uids {
		members[uid] = records[i]
	}
	return members, nil
}

// relative returns the newest of the family's other sessions that is alive and passes a test, or nil.
func (s *Sessions) relative(ctx context.Context, r *record, wanted func(*record) bool) (*record, error) {
	newest, err := s.forks(ctx, r.Key, r.Family, 8)
	if err != nil {
		return nil, err
	}
	records, err := s.records(ctx, r.Key, newest...)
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
