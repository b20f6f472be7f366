package session

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/blob"
	"toolgate/internal/retry"
	"toolgate/internal/store"
	"toolgate/internal/workspace"
)

const (
	// grace is how long a live session's blob is spared without a reference: it
	// may belong to a checkpoint that is about to be committed.
	grace = time.Hour
	// dueIndex holds every family of sessions, by when it is next to be swept.
	dueIndex = "session-sweeps"
)

func (s *Sessions) sweepAt(ctx context.Context, key, family string, due time.Time) error {
	return s.opts.Store.Index(ctx, "", dueIndex, member(family, key), due.UnixMilli())
}

func (s *Sessions) collectUntilDone(ctx context.Context) {
	for retry.Sleep(ctx, min(time.Minute, s.opts.TTL)) == nil {
		if err := s.collect(ctx); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("expired sessions could not all be collected; trying again later", "error", err)
		}
	}
}

// collect sweeps all families that are due. Replicas share the work by putting
// off each family that they start on; two sweeps of one do no harm.
func (s *Sessions) collect(ctx context.Context) error {
	ctx = store.Urgent(ctx)
	var failed error
	for started := s.opts.Now(); ; {
		due, err := s.opts.Store.Range(ctx, "", dueIndex, started.UnixMilli(), 1)
		if err != nil || len(due) == 0 {
			return errors.Join(failed, err)
		}
		family, key, _ := strings.Cut(due[0].Member, "/")
		if s.sweepAt(ctx, key, family, started.Add(saveTimeout)) != nil {
			return s.collectBlobs(ctx, started)
		}
		if err := s.sweep(ctx, key, family, ""); err != nil {
			failed = err
		}
	}
}

// collectBlobs is collect for a store that takes no writes, as on a full disk.
// Each sweep then fails, but only after it has deleted its blobs.
func (s *Sessions) collectBlobs(ctx context.Context, now time.Time) error {
	due, err := s.opts.Store.Range(ctx, "", dueIndex, now.UnixMilli(), maxPage)
	for _, e := range due {
		family, key, _ := strings.Cut(e.Member, "/")
		err = s.sweep(ctx, key, family, "")
	}
	return err
}

// sweep deletes the blobs that a family no longer needs, and says when to come again.
//
// It lists blobs before it reads sessions. A session is registered before it
// writes, so a listed blob whose session is not found belongs to a dead one.
// If the caller holds a claim and is not saving, holder is its token, and that
// session's blobs get no grace.
func (s *Sessions) sweep(ctx context.Context, key, family, holder string) error {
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
	var dead []string
	next := now.Add(s.opts.TTL)
	for uid, r := range members {
		if r == nil {
			dead = append(dead, uid)
			continue
		}
		// Reading a session renews it without changing Updated.
		next = earlier(next, now.Add(max(r.Updated.Add(s.opts.TTL).Sub(now), s.opts.TTL/8)))
	}
	needed, err := s.needed(ctx, key, family, members)
	if err != nil {
		return err
	}
	var deletes errgroup.Group
	deletes.SetLimit(parallelBlobs)
	for _, b := range blobs {
		uid, _, _ := strings.Cut(strings.TrimPrefix(b.Name, prefix), "/")
		switch alive := members[uid] != nil; {
		case needed[b.Name], alive && !workspace.Collectable(b.Name):
		case alive && now.Sub(b.Modified) < grace && (holder == "" || members[uid].Holder != holder):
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
		if err := s.opts.Store.Unindex(ctx, "", dueIndex, member(family, key)); err != nil {
			return err
		}
		// A new session may have joined a mount's family meanwhile.
		if joined, err := s.forks(ctx, key, family, 1); len(joined) == 0 {
			return err
		}
	}
	return s.sweepAt(ctx, key, family, next)
}

// needed returns the names of the blobs that the members' checkpoints refer to.
func (s *Sessions) needed(ctx context.Context, key, family string, members map[string]*record) (map[string]bool, error) {
	var timelines []workspace.Timeline
	for _, r := range members {
		if r != nil {
			timelines = append(timelines, r.Timeline)
		}
	}
	names, err := workspace.Archive{Blobs: s.opts.Blobs, Prefix: familyPrefix(key, family)}.References(ctx, timelines...)
	if !errors.Is(err, workspace.ErrLost) {
		return names, err
	}
	// What is missing may have given way to a newer checkpoint, which still needs its contents.
	now, again := s.members(ctx, key, family)
	if again != nil || !maps.EqualFunc(members, now, func(a, b *record) bool {
		return (a == nil) == (b == nil) && (a == nil || reflect.DeepEqual(a.Timeline, b.Timeline))
	}) {
		return nil, errors.Join(err, again)
	}
	return names, nil
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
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
