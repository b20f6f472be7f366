// Package memory keeps short Markdown notes that outlive conversations, for each
// key and for each of its end users. They live in the store, out of the sandbox's reach.
package memory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"toolgate/internal/store"
)

const (
	// MaxSize is the most that one scope's notes may hold, in bytes.
	MaxSize = 16 << 10
	format  = 1
)

// ErrFull is wrapped by the refusal of notes over MaxSize.
var ErrFull = errors.New("the notes are full")

// Notes reads and writes memory. Where a method takes a user, "" means the key's own notes.
type Notes struct{ store store.Store }

// NewNotes keeps notes in s. It holds no state of its own.
func NewNotes(s store.Store) *Notes { return &Notes{s} }

type record struct {
	V        int    `json:"v"`
	Markdown string `json:"markdown"`
}

// Read returns the notes, or "" if there are none.
func (n *Notes) Read(ctx context.Context, key, user string) (string, error) {
	values, err := n.store.Get(ctx, key, name(user))
	if err != nil {
		return "", err
	}
	return decode(key, values[0])
}

// add appends one list item, unless it is there already. Writers that race,
// on any replica, each get theirs in.
func (n *Notes) add(ctx context.Context, key, user, note string) (added bool, err error) {
	err = store.Update(ctx, n.store, key, name(user), func(stored []byte) ([]byte, time.Duration, error) {
		added = false
		markdown, err := decode(key, stored)
		if err != nil {
			return nil, 0, err
		}
		for line := range strings.Lines(markdown) {
			if strings.EqualFold(gist(line), gist(note)) {
				return nil, 0, store.ErrUnchanged
			}
		}
		if markdown != "" && !strings.HasSuffix(markdown, "\n") {
			markdown += "\n"
		}
		markdown += "- " + oneLine(note) + "\n"
		if len(markdown) > MaxSize {
			return nil, 0, ErrFull
		}
		added = true
		return encode(markdown), 0, nil
	})
	if err == nil {
		n.list(ctx, key, user, true)
	}
	return added && err == nil, err
}

func decode(key string, stored []byte) (markdown string, err error) {
	var r record
	if stored != nil {
		err = store.Unmarshal("the memory of key "+key, stored, format, &r)
	}
	return r.Markdown, err
}

func encode(markdown string) []byte {
	data, _ := json.Marshal(record{format, markdown})
	return data
}

// name hashes the user, who is any text that a client cares to send.
func name(user string) string {
	if user == "" {
		return "memory"
	}
	return fmt.Sprintf("memory:%x", sha256.Sum256([]byte(user)))
}

// oneLine returns a note without its bullet or line breaks.
func oneLine(note string) string {
	words := strings.Fields(note)
	if len(words) > 0 && (words[0] == "-" || words[0] == "*") {
		words = words[1:]
	}
	return strings.Join(words, " ")
}

func gist(note string) string { return strings.TrimSuffix(oneLine(note), ".") }
