package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"toolgate/internal/store"
)

// ErrChanged says that notes are no longer of the version that an edit began with.
var ErrChanged = errors.New("the notes have changed since that version was read; read them again")

// usersIndex lists a key's end users who have notes, since the notes' own names are hashes.
const usersIndex = "memory-users"

// Version tells notes from any that read differently.
func Version(markdown string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(markdown))) }

// Edit overwrites notes that still have the given Version, or with "" any. Blank text deletes them.
func (n *Notes) Edit(ctx context.Context, key, user, version, markdown string) error {
	if len(markdown) > MaxSize {
		return fmt.Errorf("%w: shorten them from %d bytes to %d", ErrFull, len(markdown), MaxSize)
	}
	var next []byte
	if strings.TrimSpace(markdown) != "" {
		next = encode(markdown)
	}
	err := store.Update(ctx, n.store, key, name(user), func(stored []byte) ([]byte, time.Duration, error) {
		if old, _ := decode(key, stored); version != "" && Version(old) != version { // what cannot be read can still be replaced
			return nil, 0, ErrChanged
		}
		return next, 0, nil
	})
	if err == nil {
		n.list(ctx, key, user, next != nil)
	}
	return err
}

// list brings the index up to date. The notes are written, so a failure here only leaves them unlisted.
func (n *Notes) list(ctx context.Context, key, user string, hasNotes bool) {
	switch {
	case user == "":
	case hasNotes:
		_ = n.store.Index(ctx, key, usersIndex, user, 0)
	default:
		_ = n.store.Unindex(ctx, key, usersIndex, user)
	}
}

// Users lists, in order, those on whom a key has notes, with "" for its own.
// Notes that were last written before there was such a list are missing from it.
func (n *Notes) Users(ctx context.Context, key string) ([]string, error) {
	entries, err := n.store.Range(ctx, key, usersIndex, math.MaxInt64, 0)
	if err != nil {
		return nil, err
	}
	var users []string
	own, err := n.Read(ctx, key, "")
	if own != "" {
		users = append(users, "")
	}
	for _, entry := range slices.Backward(entries) {
		users = append(users, entry.Member)
	}
	return users, err
}
