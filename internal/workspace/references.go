package workspace

import (
	"context"
	"errors"
)

// References returns the names of all the blobs that timelines need. With
// ErrLost, they are those of the checkpoints that can still be read.
func (a Archive) References(ctx context.Context, timelines ...Timeline) (map[string]bool, error) {
	r := references{Archive: a, names: map[string]bool{}, seen: map[string]bool{"": true}, bases: map[string]*baseUse{}}
	for _, t := range timelines {
		if err := r.addTimeline(ctx, t); err != nil {
			return nil, err
		}
	}
	for origin, use := range r.bases {
		if _, err := r.addManifest(ctx, origin, func(name string) bool { return use.replaced[name] < use.checkpoints }); err != nil {
			return nil, err
		}
	}
	return r.names, r.lost
}

type references struct {
	Archive
	names map[string]bool
	seen  map[string]bool // manifests
	bases map[string]*baseUse
	lost  error
}

// A baseUse tells which entries of a base are needed: those that not every checkpoint on it replaces.
type baseUse struct {
	checkpoints int
	replaced    map[string]int
}

// noteLoss keeps an ErrLost for the end, and returns any other error.
func (r *references) noteLoss(err error) error {
	if errors.Is(err, ErrLost) {
		r.lost = err
		return nil
	}
	return err
}

func (r *references) addTimeline(ctx context.Context, t Timeline) error {
	if t.Older != "" {
		r.names[r.olderName(t.Older)] = true
	}
	t, err := r.unfold(ctx, t)
	if err := r.noteLoss(err); err != nil {
		return err
	}
	for _, c := range t.Checkpoints {
		s, err := r.addManifest(ctx, c.Manifest, func(string) bool { return true })
		if err != nil {
			return err
		}
		if s == nil || s.base == "" {
			continue
		}
		if r.bases[s.base] == nil {
			r.bases[s.base] = &baseUse{replaced: map[string]int{}}
		}
		r.bases[s.base].checkpoints++
		for name := range s.tree {
			r.bases[s.base].replaced[name]++
		}
	}
	return nil
}

// addManifest adds the blobs of those of a manifest's own entries that are
// needed. It returns nil for one that it has seen before, or that is lost.
func (r *references) addManifest(ctx context.Context, origin string, needed func(path string) bool) (*state, error) {
	if r.seen[origin] {
		return nil, nil
	}
	r.seen[origin], r.names[r.manifestName(origin)] = true, true
	s, err := r.read(ctx, origin)
	if err != nil {
		return nil, r.noteLoss(err)
	}
	blobs, seen := map[string]bool{}, twins{}
	for name, e := range s.tree {
		if !needed(name) || seen.add(name, e) != "" {
			continue
		}
		for c := range e.chunks {
			if !blobs[c.blob] {
				blobs[c.blob], r.names[r.name(c.blob)] = true, true
			}
		}
	}
	return s, nil
}
