package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
)

// KeepPicture stores an image of a tool's result with the claimed session, and returns the name of its blob.
func (t *Turn) KeepPicture(data []byte) (blob string, err error) {
	ctx, cancel := detach(t.ctx, storeTimeout)
	defer cancel()
	r := t.current()
	blob = fmt.Sprintf("%s%s/pictures/%.16x", familyPrefix(r.Key, r.Family), r.UID, sha256.Sum256(data))
	return blob, t.s.opts.Blobs.Put(ctx, blob, bytes.NewReader(data), int64(len(data)))
}

// Picture reads one back. It is gone once the session that made it is, also for that session's forks.
func (t *Turn) Picture(ctx context.Context, blob string) ([]byte, error) {
	content, err := t.s.opts.Blobs.Get(ctx, blob)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
