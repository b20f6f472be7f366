package object

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"toolgate/internal/blob"
)

// pieceSize is the size of all but the last of a content's blobs. A blob's size
// must be known before it is written, and an upload's is not, so each piece
// passes through memory.
const pieceSize = 4 << 20

// errReplaced says that the content was replaced or deleted after its Object was read.
var errReplaced = fmt.Errorf("%w: its content has changed", ErrNotFound)

func (r Ref) prefix() string {
	return fmt.Sprintf("%sobjects/%s/%s/", blob.KeyPrefix(r.Key), r.Kind, r.ID)
}

func (o Object) piece(offset int64) string {
	return fmt.Sprintf("%s%s.%d", o.prefix(), o.Content, offset/pieceSize)
}

// writeContent gives o a new content, or after an error leaves none of it. With nil it does nothing.
func (s *Store) writeContent(ctx context.Context, o *Object, content io.Reader) error {
	if content == nil {
		return nil
	}
	o.Content, o.Size = rand.Text()[:10], 0
	for piece := new(bytes.Buffer); ; piece.Reset() {
		n, err := piece.ReadFrom(io.LimitReader(content, pieceSize))
		if err == nil && o.Kind == File {
			err = s.Admit(ctx, o.Key, n)
		}
		if err == nil && n > 0 {
			err = s.blobs.Put(ctx, o.piece(o.Size), piece, n)
		}
		if err != nil {
			s.dropContent(ctx, *o)
			return err
		}
		o.Size += n
		if n < pieceSize {
			return nil
		}
	}
}

// dropContent does its best. What it misses goes when the object does.
func (s *Store) dropContent(ctx context.Context, o Object) {
	for offset := int64(0); offset < o.Size; offset += pieceSize {
		_ = s.blobs.Delete(context.WithoutCancel(ctx), o.piece(offset))
	}
}

// Open returns o's content. If the object has been deleted or rewritten since
// it was read, this or a later Read fails with ErrNotFound.
func (s *Store) Open(ctx context.Context, o Object) (io.ReadCloser, error) {
	r := &reader{open: func(offset int64) (io.ReadCloser, error) { return s.blobs.Get(ctx, o.piece(offset)) }, size: o.Size}
	if err := r.advance(); err != nil {
		return nil, err
	}
	return r, nil
}

// Read returns all of o's content, which the caller knows to be small enough.
func (s *Store) Read(ctx context.Context, o Object) ([]byte, error) {
	r, err := s.Open(ctx, o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	content := make([]byte, o.Size)
	_, err = io.ReadFull(r, content)
	return content, err
}

// Load is Get and Read as of one moment. Before it reads, it tells allow the size, and ends with its error.
func (s *Store) Load(ctx context.Context, ref Ref, allow func(size int64) error) (Object, []byte, error) {
	for tried := ""; ; {
		o, err := s.Get(ctx, ref)
		if err == nil {
			err = allow(o.Size)
		}
		if err != nil {
			return Object{}, nil, err
		}
		content, err := s.Read(ctx, o)
		if !errors.Is(err, errReplaced) || o.Content == tried {
			return o, content, err
		}
		tried = o.Content
	}
}

// A reader joins a content's pieces.
type reader struct {
	io.ReadCloser // the current piece
	open          func(offset int64) (io.ReadCloser, error)
	next, size    int64
}

func (r *reader) advance() error {
	r.ReadCloser = io.NopCloser(bytes.NewReader(nil))
	if r.next >= r.size {
		return nil
	}
	piece, err := r.open(r.next)
	if errors.Is(err, blob.ErrNotFound) {
		return errReplaced
	} else if err != nil {
		return err
	}
	r.ReadCloser, r.next = piece, r.next+pieceSize
	return nil
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) && r.next < r.size {
		_ = r.Close()
		err = r.advance()
	}
	return n, err
}
