package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/store"
	"toolgate/sandbox"
)

// transfers is how many contents of one checkpoint are stored at a time.
const transfers = 8

// A batch is what one save adds to the archive.
type batch struct {
	origin  string
	changes Tree
	fresh   map[string]string // by hash, a path with contents that are not yet stored
	bytes   int64
}

// plan sorts out what a guest reported: what really differs from tree, and
// which of those contents tree does not already hold under some name.
func (w *Workspace) plan(tree, reported Tree) (*batch, error) {
	b := &batch{origin: w.newOrigin(), changes: Tree{}, fresh: map[string]string{}}
	known := map[string]Entry{}
	for name, e := range reported {
		if !tree[name].Same(e) {
			b.changes[name] = e
			known[e.SHA256] = Entry{}
		}
	}
	for _, e := range tree {
		if _, wanted := known[e.SHA256]; wanted {
			known[e.SHA256] = e
		}
	}
	for name, e := range b.changes {
		if !e.hasContents() {
			continue
		}
		if known[e.SHA256].origin == "" {
			if e.Size > w.Quota-b.bytes {
				return nil, w.overQuota(max(e.Size, b.bytes+e.Size))
			}
			e.origin = b.origin
			known[e.SHA256], b.fresh[e.SHA256] = e, name
			b.bytes += e.Size
		}
		e.Size, e.origin = known[e.SHA256].Size, known[e.SHA256].origin
		b.changes[name] = e
	}
	return b, nil
}

// store copies the fresh contents out of the guest. A file that is no longer as
// reported is being written by a background process: it is taken out of the
// batch and returned, to be saved next time.
func (b *batch) store(ctx context.Context, a Archive, guest Guest) (unsettled []string, err error) {
	var moved sync.Map
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for sum, name := range b.fresh {
		group.Go(func() error {
			err := copyOut(groupCtx, a, guest, name, b.changes[name])
			if err == nil || groupCtx.Err() != nil || errors.Is(err, store.ErrUnavailable) || errors.Is(err, sandbox.ErrGone) {
				return err
			}
			moved.Store(sum, true)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for name, e := range b.changes {
		if _, lost := moved.Load(e.SHA256); lost {
			delete(b.changes, name)
			unsettled = append(unsettled, name)
		}
	}
	return unsettled, nil
}

func copyOut(ctx context.Context, a Archive, guest Guest, name string, e Entry) error {
	r, err := guest.Open(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	return a.Blobs.Put(ctx, a.contentsName(e), &verifier{r: r, left: e.Size, hash: sha256.New(), want: e.SHA256}, e.Size)
}

var errMismatch = errors.New("the contents do not match their hash")

// verifier withholds the last bytes of contents that do not have the hash that
// the guest claimed, so that they are never stored under it.
type verifier struct {
	r    io.Reader
	left int64
	hash hash.Hash
	want string
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.r.Read(p[:min(int64(len(p)), v.left)])
	v.hash.Write(p[:n])
	if v.left -= int64(n); v.left > 0 {
		return n, err
	}
	if hex.EncodeToString(v.hash.Sum(nil)) != v.want {
		return 0, errMismatch
	}
	return n, io.EOF
}
