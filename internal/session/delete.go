package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/history"
	"toolgate/internal/store"
)

// deletedTopic tells other replicas to destroy a deleted session's sandbox. One
// that misses it does so at the idle timeout.
const deletedTopic = "session-deleted"

// Delete removes the session with its history, transcript, files and links. A
// request that is working in it fails. Its forks are sessions of their own, and
// keep the history and the files that they inherited.
func (s *Session) Delete(ctx context.Context) error {
	ctx, cancel := detach(ctx, saveTimeout)
	defer cancel()
	return s.s.delete(ctx, s.rec)
}

func (s *Sessions) delete(ctx context.Context, r *record) error {
	// Whatever fails below, or is still being written, is left to the collector.
	if err := s.sweepAt(ctx, r.Key, r.Family, s.opts.Now()); err != nil {
		return err
	}
	last, err := s.removeRecord(ctx, r)
	if err != nil {
		return err
	}
	s.opts.Pool.Discard(last.poolName())
	_ = s.opts.Store.Publish(ctx, deletedTopic, []byte(last.poolName()))
	if err := s.removePointers(ctx, last); err != nil {
		return err
	}
	if err := s.sweep(ctx, r.Key, r.Family); err != nil {
		return err
	}
	if last.Holder == "" {
		return nil
	}
	return s.sweepAt(ctx, r.Key, r.Family, s.opts.Now().Add(saveTimeout))
}

// removeRecord returns the record as it last was. It spares a new session that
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
	return r, err
}

// removePointers spares fingerprints that a look-alike conversation has taken over.
func (s *Sessions) removePointers(ctx context.Context, r *record) error {
	if r.Head == "" {
		return nil
	}
	var m state
	if err := s.getBlob(ctx, r.blobName("turns", r.Head), &m); err != nil && !errors.Is(err, blob.ErrNotFound) {
		return err
	}
	var names, own []string
	for _, fingerprint := range m.Fingerprints {
		names = append(names, pointerName(fingerprint))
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
	for _, t := range m.Turns {
		if t.Open != nil && t.Open.Kind == history.Approval {
			own = append(own, approvalName(r.UID+t.Open.Code))
		}
	}
	return s.opts.Store.Delete(ctx, r.Key, own...)
}
