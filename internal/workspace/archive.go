package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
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
//	SESSION/files/NONCE.tree   the manifest
//	SESSION/files/NONCE.older  now and then, the list of older checkpoints
//	SESSION/files/NONCE.N      packs of small files, and chunks of large ones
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

// Open reads a file of one of the archive's trees. Damaged bytes are never
// delivered in full: Open or a Read fails with ErrLost.
func (a Archive) Open(ctx context.Context, e Entry) (io.ReadCloser, error) {
	c, err := a.newReader(ctx, Tree{"": e}, []string{""}).open(e)
	c.alone = true
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// damaged reads all of a tree's files, and returns those that are lost.
func (a Archive) damaged(ctx context.Context, t Tree) (lost []string, err error) {
	paths := t.Paths()
	r := a.newReader(ctx, t, paths)
	defer r.close()
	seen := twins{}
	for _, name := range paths {
		if first := seen.add(name, t[name]); first != "" {
			if _, isLost := slices.BinarySearch(lost, first); isLost {
				lost = append(lost, name)
			}
			continue
		}
		c, err := r.open(t[name])
		if err == nil {
			_, err = io.Copy(io.Discard, c)
			_ = c.Close()
		}
		if errors.Is(err, ErrLost) {
			lost = append(lost, name)
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}
