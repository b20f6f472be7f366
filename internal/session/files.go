package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"toolgate/internal/workspace"
)

// A File is a path in a workspace.
type File struct {
	Path   string         `json:"path"`
	Type   workspace.Kind `json:"type"`
	Size   int64          `json:"size"`
	Mode   string         `json:"mode"` // in octal
	SHA256 string         `json:"sha256,omitempty"`
	Target string         `json:"target,omitempty"`
}

func describe(name string, e workspace.Entry) File {
	return File{name, e.Kind, e.Size, fmt.Sprintf("%04o", e.Mode.Perm()), e.SHA256, e.Target}
}

// Files lists the last checkpoint by path. It needs no sandbox.
func (s *Session) Files(ctx context.Context) ([]File, error) {
	tree, err := s.s.archive(s.rec).Tree(ctx, s.rec.Timeline.Current())
	if errors.Is(err, workspace.ErrLost) {
		return nil, fmt.Errorf("%w; the session's are missing from the proxy's storage, or damaged, and it goes on without them", ErrNoFile)
	} else if err != nil {
		return nil, err
	}
	files := make([]File, 0, len(tree))
	for _, name := range tree.Paths() {
		if e := tree[name]; e.Kind != workspace.Unsaved {
			files = append(files, describe(name, e))
		}
	}
	return files, nil
}

// OpenFile opens a regular file of the last checkpoint, or returns ErrNoFile.
// It follows no symlink.
func (s *Session) OpenFile(ctx context.Context, path string) (*Content, error) {
	return s.open(ctx, s.rec.Timeline.Current(), path)
}

func (s *Session) open(ctx context.Context, c workspace.Checkpoint, path string) (*Content, error) {
	archive := s.s.archive(s.rec)
	tree, err := archive.Tree(ctx, c)
	e := tree[path]
	var r io.ReadCloser
	if e.Kind == workspace.File {
		r, err = archive.Open(ctx, e)
	}
	switch {
	case errors.Is(err, workspace.ErrLost):
		return nil, fmt.Errorf("%w; this one is missing from the proxy's storage, or damaged", ErrNoFile)
	case r == nil:
		return nil, cmp.Or(err, ErrNoFile)
	}
	return &Content{r, path, e.Size}, nil
}

// Content is an open file of a workspace.
type Content struct {
	io.ReadCloser
	Path string
	Size int64
}

// imageTypes are the images that cannot carry a script, which SVG can.
var imageTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
}

// ImageType returns the media type of a file that is safe to show as an image, else "".
func ImageType(name string) string { return imageTypes[strings.ToLower(path.Ext(name))] }

// OpenFileAt is OpenFile for any checkpoint that is kept, or with "" the last.
func (s *Session) OpenFileAt(ctx context.Context, checkpoint, path string) (*Content, error) {
	if checkpoint == "" {
		return s.OpenFile(ctx, path)
	}
	c, err := s.s.checkpoint(ctx, s.rec, checkpoint)
	if c == nil {
		return nil, cmp.Or(err, ErrNoFile)
	}
	return s.open(ctx, *c, path)
}
