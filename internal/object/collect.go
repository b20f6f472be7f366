package object

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	// dueIndex holds objects by when they are next to be looked at.
	dueIndex = "object-sweeps"
	// maxWriting is longer than any content takes to arrive.
	maxWriting = 24 * time.Hour
	// retryAfter is when a collection that failed, or whose replica died, is tried again.
	retryAfter = 5 * time.Minute
)

func (r Ref) member() string { return string(r.Kind) + "/" + r.ID + "/" + r.Key }

// due is when to look at a new object: to remove it, or to find that it was never finished.
func (o Object) due() time.Time {
	if o.Expires.IsZero() {
		return o.Created.Add(maxWriting)
	}
	return o.Expires
}

func (s *Store) collectAt(ctx context.Context, ref Ref, due time.Time) error {
	return s.records.Index(ctx, "", dueIndex, ref.member(), due.UnixMilli())
}

// Collect removes the objects that have expired, and what crashes left of
// others. Replicas share the work by putting off each one that they start on.
func (s *Store) Collect(ctx context.Context) error {
	var failed error
	for started := time.Now(); ; {
		due, err := s.records.Range(ctx, "", dueIndex, started.UnixMilli()+1, 1)
		if err != nil || len(due) == 0 {
			return errors.Join(failed, err)
		}
		kind, rest, _ := strings.Cut(due[0].Member, "/")
		id, key, _ := strings.Cut(rest, "/")
		ref := Ref{key, Kind(kind), id}
		if err := s.collectAt(ctx, ref, started.Add(retryAfter)); err != nil {
			return err
		}
		if err := s.collect(ctx, ref); err != nil {
			failed = err
		}
	}
}

func (s *Store) collect(ctx context.Context, ref Ref) error {
	values, err := s.records.Get(ctx, ref.Key, ref.record())
	if err != nil {
		return err
	}
	switch o, err := decode(ref, values[0]); {
	case errors.Is(err, ErrNotFound):
		return s.removeRemains(ctx, ref)
	case err != nil:
		return err
	case o.expired():
		return s.remove(ctx, o)
	case o.Expires.IsZero():
		return s.records.Unindex(ctx, "", dueIndex, ref.member())
	default:
		return s.collectAt(ctx, ref, o.Expires.Add(time.Millisecond))
	}
}

// remove takes the record before the content, so that no object is ever found without it.
func (s *Store) remove(ctx context.Context, o Object) error {
	for _, id := range o.Aliases {
		if _, err := s.records.Swap(ctx, o.Key, Ref{o.Key, o.Kind, id}.alias(), []byte(o.ID), nil, 0); err != nil {
			return err
		}
	}
	if err := s.records.Delete(ctx, o.Key, o.record()); err != nil {
		return err
	}
	return s.removeRemains(ctx, o.Ref)
}

// removeRemains removes all that is left of an object without a record.
func (s *Store) removeRemains(ctx context.Context, ref Ref) error {
	for info, err := range s.blobs.List(ctx, ref.prefix()) {
		if err == nil {
			err = s.blobs.Delete(ctx, info.Name)
		}
		if err != nil {
			return err
		}
	}
	if err := s.records.Unindex(ctx, ref.Key, ref.index(), ref.ID); err != nil {
		return err
	}
	return s.records.Unindex(ctx, "", dueIndex, ref.member())
}
