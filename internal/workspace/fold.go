package workspace

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Once a timeline has more than foldAt checkpoints, all but the last foldTo go
// into a blob. So the session's record, which is written several times a round,
// stays small however long the session is.
const foldAt, foldTo = 17, 2

func (a Archive) olderName(origin string) string { return a.name(origin + ".older") }

// Unfold returns a timeline with all its checkpoints. Older ones that are lost are left out.
func (a Archive) Unfold(ctx context.Context, t Timeline) (Timeline, error) {
	t, err := a.unfold(ctx, t)
	if errors.Is(err, ErrLost) {
		return t, nil
	}
	return t, err
}

func (a Archive) unfold(ctx context.Context, t Timeline) (Timeline, error) {
	if t.Older == "" {
		return t, nil
	}
	var packed bytes.Buffer
	var older []Checkpoint
	name := a.olderName(t.Older)
	t.Older = ""
	if err := a.readAll(ctx, name, &packed); err != nil {
		return t, err
	}
	r, err := gzip.NewReader(&packed)
	if err == nil {
		var plain bytes.Buffer
		_, err = plain.ReadFrom(r)
		err = errors.Join(err, json.Unmarshal(plain.Bytes(), &older))
	}
	if err != nil {
		return t, fmt.Errorf("reading %s: %w: %w", name, ErrLost, err)
	}
	t.Checkpoints = slices.Concat(older, t.Checkpoints)
	return t.pruned(), nil
}

// fold returns a timeline that is short enough for a record.
func (a Archive) fold(ctx context.Context, origin string, t Timeline) (Timeline, error) {
	if len(t.Checkpoints) <= foldAt {
		return t, nil
	}
	t, err := a.Unfold(ctx, t)
	if err != nil {
		return t, err
	}
	cut := len(t.Checkpoints) - foldTo
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	if err := errors.Join(json.NewEncoder(w).Encode(t.Checkpoints[:cut]), w.Close()); err != nil {
		return t, err
	}
	t.Checkpoints, t.Older = t.Checkpoints[cut:], origin
	return t, a.Blobs.Put(ctx, a.olderName(origin), &packed, int64(packed.Len()))
}
