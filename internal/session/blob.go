package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"toolgate/internal/blob"
	"toolgate/internal/store"
	"toolgate/internal/workspace"
)

func familyPrefix(key, family string) string { return blob.KeyPrefix(key) + family + "/" }

func (s *Sessions) archive(r *record) workspace.Archive {
	return workspace.Archive{Blobs: s.opts.Blobs, Prefix: familyPrefix(r.Key, r.Family)}
}

func (r *record) blobName(kind, name string) string {
	return familyPrefix(r.Key, r.Family) + r.UID + "/" + kind + "/" + name + ".json"
}

func (s *Sessions) putBlob(ctx context.Context, name string, value any) error {
	data := encode(value)
	return s.opts.Blobs.Put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// getBlob fails with workspace.ErrLost for one that is missing or damaged.
func (s *Sessions) getBlob(ctx context.Context, name string, into any) error {
	r, err := s.opts.Blobs.Get(ctx, name)
	if errors.Is(err, blob.ErrNotFound) {
		return workspace.ErrLost
	} else if err != nil {
		return err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return fmt.Errorf("%w: reading %s: %w", store.ErrUnavailable, name, err)
	}
	if err = store.Unmarshal(name, data, format, into); errors.Is(err, store.ErrDamaged) {
		return workspace.ErrLost
	}
	return err
}
