package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
	"sync"

	"toolgate/internal/store"
)

const (
	// maxHeld is the size up to which a blob is read whole. Only format 1 has larger ones.
	maxHeld = packSize + smallFile
	// heldBlobs bounds a reader's memory.
	heldBlobs = 3 * transfers
)

// A reader reads files out of an archive, one after another, and checks their
// hashes. It fetches blobs ahead, and keeps the last few.
type reader struct {
	archive Archive
	ctx     context.Context
	cancel  context.CancelFunc
	fetches sync.WaitGroup
	ahead   []chunk // the blobs still to come, in order
	held    map[string]func() ([]byte, error)
	oldest  []string // the keys of held
}

// newReader returns a reader, to be closed, for files that will be opened in the given order.
func (a Archive) newReader(ctx context.Context, t Tree, order []string) *reader {
	r := &reader{archive: a, held: map[string]func() ([]byte, error){}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	files, seen := twins{}, map[string]bool{}
	for _, name := range order {
		if files.add(name, t[name]) != "" {
			continue
		}
		for c := range t[name].chunks {
			if !seen[c.blob] && c.blobSize <= maxHeld {
				seen[c.blob], r.ahead = true, append(r.ahead, c)
			}
		}
	}
	return r
}

func (r *reader) close() {
	r.cancel()
	r.fetches.Wait()
}

func (r *reader) fetch(c chunk) func() ([]byte, error) {
	id := c.blob
	if read := r.held[id]; read != nil {
		return read
	}
	if len(r.oldest) == heldBlobs {
		delete(r.held, r.oldest[0])
		r.oldest = r.oldest[1:]
	}
	read := sync.OnceValues(func() ([]byte, error) {
		data := bytes.NewBuffer(make([]byte, 0, c.blobSize+bytes.MinRead))
		err := r.archive.readAll(r.ctx, r.archive.name(id), data)
		return data.Bytes(), err
	})
	r.held[id], r.oldest = read, append(r.oldest, id)
	r.fetches.Go(func() { _, _ = read() })
	return read
}

func (r *reader) openChunk(c chunk) (io.ReadCloser, error) {
	if c.blobSize > maxHeld {
		body, err := r.archive.open(r.ctx, r.archive.name(c.blob))
		return &verifier{ReadCloser: body, left: c.size, hash: sha256.New(), want: c.sha256}, err
	}
	read := r.fetch(c)
	if len(r.ahead) > 0 && r.ahead[0].blob == c.blob {
		r.ahead = r.ahead[1:]
		for _, next := range r.ahead[:min(transfers, len(r.ahead))] {
			r.fetch(next)
		}
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	data = data[min(c.offset, int64(len(data))):]
	if c.size > int64(len(data)) || hashOf(data[:c.size]) != c.sha256 {
		return nil, ErrLost
	}
	return io.NopCloser(bytes.NewReader(data[:c.size])), nil
}

// open fails at once if the first chunk is lost. A later one fails a Read.
func (r *reader) open(e Entry) (*contents, error) {
	c := &contents{reader: r, rest: slices.Collect(e.chunks), chunk: io.NopCloser(strings.NewReader(""))}
	if len(c.rest) == 0 {
		return c, nil
	}
	return c, c.advance()
}

// contents are the bytes of one file.
type contents struct {
	reader *reader
	chunk  io.ReadCloser
	rest   []chunk
	alone  bool // the reader is its own
}

func (c *contents) advance() error {
	next, err := c.reader.openChunk(c.rest[0])
	if err == nil {
		_ = c.chunk.Close()
		c.chunk, c.rest = next, c.rest[1:]
	}
	return err
}

func (c *contents) Read(p []byte) (int, error) {
	n, err := c.chunk.Read(p)
	if errors.Is(err, io.EOF) && len(c.rest) > 0 {
		return n, c.advance()
	}
	return n, err
}

func (c *contents) Close() error {
	if c.alone {
		defer c.reader.close()
	}
	return c.chunk.Close()
}

// A verifier withholds the last bytes of contents that do not have their hash.
type verifier struct {
	io.ReadCloser
	left int64
	hash hash.Hash
	want string
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p[:min(int64(len(p)), v.left)])
	v.hash.Write(p[:n])
	v.left -= int64(n)
	switch {
	case v.left == 0 && hex.EncodeToString(v.hash.Sum(nil)) == v.want:
		return n, io.EOF
	case v.left == 0 || errors.Is(err, io.EOF):
		return 0, ErrLost
	case err != nil:
		return 0, fmt.Errorf("%w: %w", store.ErrUnavailable, err)
	}
	return n, nil
}
