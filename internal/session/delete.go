package session

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"toolgate/internal/history"
	"toolgate/internal/store"
)

// deletedTopic tells other replicas to destroy a deleted session's sandbox. One
// that misses it does so at the idle timeout.
const deletedTopic = "session-deleted"

// Delete removes the session with its history, transcript, files and links. A
// request that is working in it fails. Its forks are sessions of their own, and
// keep the history and the files that they inherited, unless it was found by the
// name of a chat: then all the chat's branches go.
func (s *Session) Delete(ctx context.Context) error {
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	if s.ID == s.rec.Chat {
		if err := s.s.deleteBranches(ctx, s.rec); err != nil {
			return err
		}
	}
	return s.s.delete(ctx, s.rec)
}

func (s *Sessions) delete(ctx context.Context, r *record) error {
	ctx = s.Urgent(ctx)
	// Whatever fails below, or is still being written, is left to the collector.
	if err := s.sweepAt(ctx, r.Key, r.Family, s.opts.Now()); err != nil {
		return err
	}
	last, err := s.removeRecord(ctx, r)
	if err != nil {
		return err
	}
	if err := s.removePointers(ctx, last); err != nil {
		return err
	}
	if err := s.sweep(ctx, r.Key, r.Family, ""); err != nil {
		return err
	}
	if last.Holder == "" {
		return nil
	}
	return s.sweepAt(ctx, r.Key, r.Family, s.opts.Now().Add(saveTimeout))
}

// removeRecord has the sandbox destroyed too, and returns the record as it last was. It spares a new session that
// has taken the same name.
func (s *Sessions) removeRecord(ctx context.Context, r *record) (*record, error) {
	err := store.UpdateFrom(ctx, s.opts.Store, r.Key, recordName(r.UID), r.raw, func(old []byte) ([]byte, time.Duration, error) {
		now, err := decodeRecord(recordName(r.UID), old)
		if err != nil || now == nil || now.UID != r.UID {
			return nil, 0, cmp.Or(err, store.ErrUnchanged)
		}
		r = now
		return nil, 0, nil
	})
	if err == nil {
		s.opts.Pool.Discard(r.poolName())
		_ = s.opts.Store.Publish(ctx, deletedTopic, []byte(r.poolName()))
	}
	return r, err
}

// removePointers spares fingerprints that a look-alike conversation has taken over.
func (s *Sessions) removePointers(ctx context.Context, r *record) error {
	var turns, names, own []string
	for info, err := range s.opts.Blobs.List(ctx, strings.TrimSuffix(r.blobName("turns", ""), ".json")) {
		if err != nil {
			return err
		}
		turns = append(turns, strings.TrimSuffix(path.Base(info.Name), ".json"))
	}
	for batch := range slices.Chunk(turns, parallelBlobs) {
		states, err := s.readStates(ctx, r, batch...)
		if err != nil {
			return err
		}
		for _, st := range states {
			for _, t := range st.Turns[max(len(st.Turns)-1, 0):] {
				names = appendPointerNames(names, r.Chat, t.Fingerprint)
				if t.Open != nil && t.Open.Kind == history.Approval {
					own = append(own, approvalName(r.UID+t.Open.Code))
				}
			}
		}
	}
	values, err := s.opts.Store.Get(ctx, r.Key, names...)
	if err != nil {
		return err
	}
	for i, raw := range values {
		var p pointer
		if raw != nil && store.Unmarshal(names[i], raw, format, &p) == nil && p.Session == r.UID {
			own = append(own, names[i])
		}
	}
	return s.opts.Store.Delete(ctx, r.Key, own...)
}

// Purge ends all of a key's sessions. It leaves their blobs and other records to [capacity.Guard.Purge].
func (s *Sessions) Purge(ctx context.Context, key string) error {
	all, err := s.opts.Store.Range(ctx, "", recentIndex, math.MaxInt64, 0)
	if err != nil {
		return err
	}
	for _, e := range all {
		uid, owner, _ := strings.Cut(e.Member, "/")
		if owner != key {
			continue
		}
		r, err := s.record(ctx, key, uid)
		if r != nil {
			_, err = s.removeRecord(ctx, r)
		}
		if err == nil {
			err = s.unregister(ctx, key, uid, []string{uid})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Urgent returns the context for work that makes room, and so must not fail for lack of it.
func (s *Sessions) Urgent(ctx context.Context) context.Context {
	if s.opts.Guard == nil {
		return store.Urgent(ctx)
	}
	return s.opts.Guard.Urgent(ctx)
}
