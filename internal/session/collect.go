package session

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/blob"
	"toolgate/internal/workspace"
)

const (
	// grace is how long a live session's blob is spared without a reference: it
	// may belong to a checkpoint that is about to be committed.
	grace = time.Hour
	// dueIndex holds every family of sessions, by when it is next to be swept.
	dueIndex = "session-sweeps"
)

func forksIndex(family string) string { return "forks/" + family }

func (s *Sessions) sweepAt(ctx context.Context, key, family string, due time.Time) error {
	return s.opts.Store.Index(ctx, "", dueIndex, member(family, key), due.UnixMilli())
}

func (s *Sessions) collectUntilDone(ctx context.Context) {
	ticker := time.NewTicker(min(time.Minute, s.opts.TTL))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := s.collect(ctx); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("expired sessions could not all be collected; trying again later", "error", err)
		}
	}
}

// collect sweeps all families that are due. Replicas share the work by putting
// off each family that they start on; two sweeps of one do no harm.
func (s *Sessions) collect(ctx context.Context) error {
	var failed error
	for started := s.opts.Now(); ; {
		due, err := s.opts.Store.Range(ctx, "", dueIndex, started.UnixMilli(), 1)
		if err != nil || len(due) == 0 {
			return errors.Join(failed, err)
		}
		family, key, _ := strings.Cut(due[0].Member, "/")
		if err := s.sweepAt(ctx, key, family, started.Add(saveTimeout)); err != nil {
			return err
		}
		if err := s.sweep(ctx, key, family); err != nil {
			failed = err
		}
	}
}

// sweep deletes the blobs that a family no longer needs, and says when to come again.
//
// It lists blobs before it reads sessions. A session is registered before it
// writes, so a listed blob whose session is not found belongs to a dead one.
func (s *Sessions) sweep(ctx context.Context, key, family string) error {
	prefix := familyPrefix(key, family)
	var blobs []blob.Info
	for info, err := range s.opts.Blobs.List(ctx, prefix) {
		if err != nil {
			return err
		}
		blobs = append(blobs, info)
	}
	members, err := s.members(ctx, key, family)
	if err != nil {
		return err
	}

	now := s.opts.Now()
	var checkpoints []workspace.Checkpoint
	var dead []string
	next := now.Add(s.opts.TTL)
	for uid, r := range members {
		if r == nil {
			dead = append(dead, uid)
			continue
		}
		checkpoints = append(checkpoints, r.Timeline.Checkpoints...)
		// Reading a session renews it without changing Updated.
		next = earlier(next, now.Add(max(r.Updated.Add(s.opts.TTL).Sub(now), s.opts.TTL/8)))
	}
	needed, err := workspace.Archive{Blobs: s.opts.Blobs, Prefix: prefix}.References(ctx, checkpoints)
	if err != nil {
		return err
	}
	var deletes errgroup.Group
	deletes.SetLimit(parallelBlobs)
	for _, b := range blobs {
		uid, _, _ := strings.Cut(strings.TrimPrefix(b.Name, prefix), "/")
		switch alive := members[uid] != nil; {
		case needed[b.Name], alive && !workspace.Collectable(b.Name):
		case alive && now.Sub(b.Modified) < grace:
			next = earlier(next, now.Add(grace))
		default:
			deletes.Go(func() error { return s.opts.Blobs.Delete(ctx, b.Name) })
		}
	}
	if err := deletes.Wait(); err != nil {
		return err
	}
	if err := s.unregister(ctx, key, family, dead); err != nil {
		return err
	}
	if len(dead) == len(members) {
		return s.opts.Store.Unindex(ctx, "", dueIndex, member(family, key))
	}
	return s.sweepAt(ctx, key, family, next)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// members reads a family's sessions by UID, with nil for a dead one. It reads
// again if a fork appeared meanwhile, which might hold on to a checkpoint that
// its parent has just dropped.
func (s *Sessions) members(ctx context.Context, key, family string) (map[string]*record, error) {
	var uids []string
	var records []*record
	for {
		forks, err := s.opts.Store.Range(ctx, key, forksIndex(family), math.MaxInt64, 0)
		if err != nil {
			return nil, err
		}
		latest := []string{family}
		for _, fork := range forks {
			latest = append(latest, fork.Member)
		}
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

func (s *Sessions) unregister(ctx context.Context, key, family string, uids []string) error {
	if len(uids) == 0 {
		return nil
	}
	var listed, owners []string
	for _, uid := range uids {
		listed, owners = append(listed, member(uid, key)), append(owners, ownerName(uid))
	}
	if err := errors.Join(s.opts.Store.Unindex(ctx, "", recentIndex, listed...), s.opts.Store.Delete(ctx, "", owners...)); err != nil {
		return err
	}
	return s.opts.Store.Unindex(ctx, key, forksIndex(family), uids...)
}
