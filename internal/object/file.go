package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"toolgate/internal/chat"
)

// FilePrefix begins the id of every file that the proxy named itself.
const FilePrefix = "file-tg"

// vendorsFile is the form of OpenAI's ids, whose random letters can begin like the proxy's.
var vendorsFile = regexp.MustCompile(`^file-[[:alnum:]]{22,24}$`)

// MaxFileSize bounds an uploaded file.
const MaxFileSize = 512 << 20

// WriteMemory is the most that writing one content holds at a time.
const WriteMemory = 2 * pieceSize

// ErrTooLarge says that a file is over MaxFileSize.
var ErrTooLarge = errors.New("the file is larger than 512 MiB")

// PutFile stores an upload under a new id, without holding it in memory. It does not expire.
func (s *Store) PutFile(ctx context.Context, key, name, mediaType string, content io.Reader) (Object, error) {
	o := Object{Ref: Ref{key, File, NewID(FilePrefix)}, Name: name, MediaType: mediaType}
	return s.Put(ctx, o, &bounded{content, MaxFileSize})
}

// GetFile is Get for a file that a client names. Its ErrNotFound is NoSuchFile.
func (s *Store) GetFile(ctx context.Context, key, id string) (Object, error) {
	file, err := s.Get(ctx, Ref{key, File, id})
	if errors.Is(err, ErrNotFound) {
		return Object{}, NoSuchFile(id)
	}
	return file, err
}

// NoSuchFile is ErrNotFound as a client is told it.
func NoSuchFile(id string) error {
	return &chat.Error{Status: http.StatusNotFound, Code: "file_not_found", Param: "file_id", Cause: ErrNotFound,
		Message: fmt.Sprintf("This key has no file %.100q; upload it to /v1/files, and use the id that comes back.", id)}
}

// IsOwnFile reports whether an id is of the kind that the proxy makes.
func IsOwnFile(id string) bool {
	return strings.HasPrefix(id, FilePrefix) && !vendorsFile.MatchString(id)
}

// ValidID reports whether an id could be an object's, or an alias.
func ValidID(id string) bool { return idSyntax.MatchString(id) }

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
