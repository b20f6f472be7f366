package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/blob"
	"toolgate/internal/store"
)

// ErrLost is wrapped by the failure to read data that is missing or damaged.
var ErrLost = errors.New("it is missing from the blobs, or damaged")

// transfers is how many blobs one workspace moves at a time.
const transfers = 8

// An Archive holds the manifests and contents of a family of sessions, which
// share whatever they have not changed.
//
// Every save has an origin, SESSION/NONCE, and writes
//
//	SESSION/files/NONCE.tree  the manifest
//	SESSION/files/NONCE.N     packs of small files, and chunks of large ones
//
// No name is ever written twice. So a blob that no checkpoint refers to will
// never be needed again, and collecting it cannot race with a later save.
type Archive struct {
	Blobs  blob.Store
	Prefix string // ends in a slash
}

// Collectable reports whether a blob is an archive's, and lives only as long as
// a checkpoint refers to it.
func Collectable(name string) bool { return path.Base(path.Dir(name)) == "files" }

// name turns SESSION/NAME into the name of a blob.
func (a Archive) name(id string) string { return a.Prefix + strings.Replace(id, "/", "/files/", 1) }

func (a Archive) manifestName(origin string) string { return a.name(origin + ".tree") }

func (a Archive) open(ctx context.Context, name string) (io.ReadCloser, error) {
	r, err := a.Blobs.Get(ctx, name)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrLost, err)
	}
	return r, err
}

func (a Archive) readAll(ctx context.Context, name string, into io.Writer) error {
	r, err := a.open(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := io.Copy(into, r); err != nil {
		return fmt.Errorf("%w: reading %s: %w", store.ErrUnavailable, name, err)
	}
	return nil
}

// Tree reads a checkpoint, in at most two reads.
func (a Archive) Tree(ctx context.Context, c Checkpoint) (Tree, error) {
	s, err := a.load(ctx, c.Manifest, nil)
	if err != nil {
		return nil, err
	}
	return s.tree, nil
}

// missing returns those of a tree's blobs that are not there in full.
func (a Archive) missing(ctx context.Context, t Tree) (map[string]bool, error) {
	var mu sync.Mutex
	missing := map[string]bool{}
	var stats errgroup.Group
	stats.SetLimit(transfers)
	for id, size := range t.blobs() {
		stats.Go(func() error {
			info, err := a.Blobs.Stat(ctx, a.name(id))
			if errors.Is(err, blob.ErrNotFound) || err == nil && info.Size != size {
				mu.Lock()
				defer mu.Unlock()
				missing[id], err = true, nil
			}
			return err
		})
	}
	return missing, stats.Wait()
}

// References returns the names of all the blobs that checkpoints need. With
// ErrLost, they are those of the checkpoints that can still be read.
func (a Archive) References(ctx context.Context, checkpoints []Checkpoint) (names map[string]bool, lost error) {
	names = map[string]bool{}
	// A base's entry is needed unless every checkpoint on that base replaces it.
	type use struct {
		checkpoints int
		replaced    map[string]int
	}
	bases, seen := map[string]*use{}, map[string]bool{"": true}
	visit := func(origin string, needs func(name string) bool) (*state, error) {
		names[a.manifestName(origin)] = true
		s, err := a.read(ctx, origin)
		if errors.Is(err, ErrLost) {
			s, lost = &state{}, err
		} else if err != nil {
			return nil, err
		}
		blobs := map[string]bool{}
		for name, e := range s.tree {
			for c := range e.chunks {
				if !blobs[c.blob] && needs(name) {
					blobs[c.blob], names[a.name(c.blob)] = true, true
				}
			}
		}
		return s, nil
	}
	for _, c := range checkpoints {
		if seen[c.Manifest] {
			continue
		}
		seen[c.Manifest] = true
		s, err := visit(c.Manifest, func(string) bool { return true })
		if err != nil {
			return nil, err
		}
		if s.base == "" {
			continue
		}
		if bases[s.base] == nil {
			bases[s.base] = &use{replaced: map[string]int{}}
		}
		bases[s.base].checkpoints++
		for name := range s.tree {
			bases[s.base].replaced[name]++
		}
	}
	for origin, u := range bases {
		if seen[origin] {
			continue
		}
		if _, err := visit(origin, func(name string) bool { return u.replaced[name] < u.checkpoints }); err != nil {
			return nil, err
		}
	}
	return names, lost
}
