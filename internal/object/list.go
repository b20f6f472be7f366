package object

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"toolgate/internal/store"
)

// recordsPerRead bounds one round trip to the store.
const recordsPerRead = 100

// List yields a key's objects of one kind, newest first or oldest first. If
// from has an ID it starts after that object, or fails with ErrNotFound.
func (s *Store) List(ctx context.Context, from Ref, oldestFirst bool) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		entries, err := s.entriesAfter(ctx, from, oldestFirst)
		if err != nil {
			yield(Object{}, err)
			return
		}
		for batch := range slices.Chunk(entries, recordsPerRead) {
			ids := make([]string, len(batch))
			for i, e := range batch {
				ids[i] = e.Member
			}
			objects, err := s.GetAll(ctx, from.Key, from.Kind, ids)
			if err != nil {
				yield(Object{}, err)
				return
			}
			for _, o := range objects {
				if !yield(o, nil) {
					return
				}
			}
		}
	}
}

func (s *Store) entriesAfter(ctx context.Context, from Ref, oldestFirst bool) ([]store.Entry, error) {
	entries, err := s.records.Range(ctx, from.Key, from.index(), math.MaxInt64, 0)
	if oldestFirst {
		slices.Reverse(entries)
	}
	if err != nil || from.ID == "" {
		return entries, err
	}
	at := slices.IndexFunc(entries, func(e store.Entry) bool { return e.Member == from.ID })
	if at < 0 {
		return nil, ErrNotFound
	}
	return entries[at+1:], nil
}

// GetAll returns those of the objects that exist, in the order of their ids. It knows no aliases.
func (s *Store) GetAll(ctx context.Context, key string, kind Kind, ids []string) ([]Object, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = Ref{key, kind, id}.record()
	}
	records, err := s.records.Get(ctx, key, names...)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for i, record := range records {
		switch o, err := decodeLive(Ref{key, kind, ids[i]}, record); {
		case err == nil:
			objects = append(objects, o)
		case !errors.Is(err, ErrNotFound):
			return nil, err
		}
	}
	return objects, nil
}
