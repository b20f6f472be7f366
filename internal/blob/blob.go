// Package blob keeps large, named, immutable contents, in a folder or in an
// S3-compatible store. One contract suite holds both to the same behaviour.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"path/filepath"
	"regexp"
	"time"

	"toolgate/internal/disk"
	"toolgate/internal/store"
)

// ErrNotFound says that there is no blob of that name.
var ErrNotFound = errors.New("no such blob")

// A Store holds blobs. A name is a path of at most 512 bytes whose parts are
// made of letters, digits and "._=-" and do not begin with a dot. No name may
// be the folder of another. Failures of the back end wrap store.ErrUnavailable.
// All methods are safe for concurrent use.
type Store interface {
	// Put stores exactly size bytes, or nothing: readers never see part of a
	// blob. It replaces one of the same name. An error of r is returned as it is.
	Put(ctx context.Context, name string, r io.Reader, size int64) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	Stat(ctx context.Context, name string) (Info, error)
	// Delete succeeds also if the blob is missing.
	Delete(ctx context.Context, name string) error
	// List yields the blobs whose names begin with prefix, in no set order.
	List(ctx context.Context, prefix string) iter.Seq2[Info, error]
	// Space says how much room is left, where that is known.
	Space() disk.Space
}

// Info describes a blob.
type Info struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Open opens the store that the blobs setting names: s3://bucket,
// file:///folder, or "" for a folder in dataDir.
func Open(ctx context.Context, address, dataDir string) (Store, error) {
	if address == "" {
		return openFolder(filepath.Join(dataDir, "blobs"))
	}
	u, err := url.Parse(address)
	switch {
	case err == nil && u.Scheme == "s3":
		return openS3(ctx, u)
	case err == nil && u.Scheme == "file" && u.Host == "" && u.Path != "":
		return openFolder(disk.PathOf(u))
	default:
		return nil, errors.New("blobs: write s3://bucket?endpoint=URL or file:///folder")
	}
}

var nameSyntax = regexp.MustCompile(`^[\w=-][\w.=-]*(/[\w=-][\w.=-]*)*$`)

func checkName(name string) error {
	if len(name) > 512 || !nameSyntax.MatchString(name) {
		return fmt.Errorf("%.80q is not a valid blob name", name)
	}
	return nil
}

// unavailable marks a back end's error, unless the caller itself gave up.
func unavailable(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("%w: blobs: %w", store.ErrUnavailable, err)
	}
}

// source reads exactly left bytes, and remembers a failure, so that Put can
// tell the caller's fault from the back end's.
type source struct {
	r    io.Reader
	left int64
	err  error
}

func (s *source) Read(p []byte) (int, error) {
	if s.left <= 0 {
		return 0, io.EOF
	}
	n, err := s.r.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	if errors.Is(err, io.EOF) {
		if s.left == 0 {
			return n, io.EOF
		}
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		s.err = err
		return 0, err
	}
	return n, nil
}

// blame returns the error that Put should report, given the back end's.
func (s *source) blame(ctx context.Context, err error) error {
	if s.err != nil {
		return s.err
	}
	return unavailable(ctx, err)
}
