package object

import (
	"context"
	"errors"
	"io"
)

// FilePrefix begins the id of every file that the proxy named itself. No vendor's does.
const FilePrefix = "file-tg"

// MaxFileSize bounds an uploaded file.
const MaxFileSize = 512 << 20

// ErrTooLarge says that a file is over MaxFileSize.
var ErrTooLarge = errors.New("the file is larger than 512 MiB")

// PutFile stores an upload under a new id, without holding it in memory. It does not expire.
func (s *Store) PutFile(ctx context.Context, key, name, mediaType string, content io.Reader) (Object, error) {
	o := Object{Ref: Ref{key, File, NewID(FilePrefix)}, Name: name, MediaType: mediaType}
	return s.Put(ctx, o, &bounded{content, MaxFileSize})
}

// bounded fails where io.LimitReader would end.
type bounded struct {
	r    io.Reader
	left int64
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		return 0, ErrTooLarge
	}
	return n, err
}
