// Package object keeps what a key stores through the API under an id: uploaded
// files, responses, conversations and containers.
//
// An object is a small record in the store, in its key's space, and a content
// in blobs, below a prefix for its key. Every method takes the key, so no id
// lets one key reach another's object.
package object

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/store"
)

// ErrNotFound says that the key has no such object, or that it has expired.
var ErrNotFound = errors.New("no such object")

// Kind is what an object is. Each kind has ids and a list of its own.
type Kind string

// The kinds of object.
const (
	File         Kind = "file"
	Response     Kind = "response"
	Conversation Kind = "conversation"
	Container    Kind = "container"
)

// A Ref names an object.
type Ref struct {
	Key  string `json:"-"` // the name of the key that owns it
	Kind Kind   `json:"-"`
	ID   string `json:"id"`
}

// An Object describes something stored.
type Object struct {
	Ref
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"` // zero: never
	Size    int64     `json:"size"`             // of the content

	Name      string          `json:"name,omitempty"`
	MediaType string          `json:"media_type,omitempty"`
	Details   json.RawMessage `json:"details,omitempty"` // its maker's; keep it to a few KiB
	// Aliases are further ids by which Get finds it. Of two objects with one, the later has it.
	Aliases []string `json:"aliases,omitempty"`

	V       int    `json:"v"`
	Content string `json:"content,omitempty"` // names the blobs; each writing has a new one
}

// format is the version of the records that this release writes.
const format = 2

var idSyntax = regexp.MustCompile(`^[\w-]{1,128}$`)

func (r Ref) record() string { return "object/" + string(r.Kind) + "/" + r.ID }
func (r Ref) alias() string  { return "object-alias/" + string(r.Kind) + "/" + r.ID }
func (r Ref) index() string  { return "objects/" + string(r.Kind) }

// A Store is one replica's access to all objects. It keeps none in memory.
type Store struct {
	// Admit refuses bytes for which a key has no room. Files are held to it as they
	// arrive. For anything else ask it first, before the work that is to be stored.
	Admit func(ctx context.Context, key string, bytes int64) error

	records store.Store
	blobs   blob.Store
}

// New returns a Store. Something must call its Collect now and then.
func New(records store.Store, blobs blob.Store) *Store {
	return &Store{records: records, blobs: blobs, Admit: func(context.Context, string, int64) error { return nil }}
}

// NewID returns an id that begins with prefix and that nobody can guess.
func NewID(prefix string) string { return prefix + rand.Text() }

// Put stores a new object, with all of content, which may be nil. It sets
// Created and Size. An error of content is returned as it is.
func (s *Store) Put(ctx context.Context, o Object, content io.Reader) (Object, error) {
	if !idSyntax.MatchString(o.ID) {
		return Object{}, fmt.Errorf("%.80q is not a valid id", o.ID)
	}
	o.V, o.Created = format, time.Now()
	// First, so that whatever a crash leaves is collected.
	if err := s.collectAt(ctx, o.Ref, o.due()); err != nil {
		return Object{}, err
	}
	if err := s.writeContent(ctx, &o, content); err != nil {
		return Object{}, err
	}
	if err := s.records.Index(ctx, o.Key, o.index(), o.ID, o.Created.UnixMicro()); err != nil {
		return Object{}, err
	}
	if err := s.addAliases(ctx, o, nil); err != nil {
		return Object{}, err
	}
	record, err := json.Marshal(o)
	if err != nil {
		return Object{}, err
	}
	return o, s.records.Put(ctx, o.Key, o.record(), record, 0)
}

// Get finds an object by its id or an alias, or returns ErrNotFound.
func (s *Store) Get(ctx context.Context, ref Ref) (Object, error) {
	if !idSyntax.MatchString(ref.ID) {
		return Object{}, ErrNotFound
	}
	values, err := s.records.Get(ctx, ref.Key, ref.record(), ref.alias())
	if err == nil && values[0] == nil && values[1] != nil {
		ref.ID = string(values[1])
		values, err = s.records.Get(ctx, ref.Key, ref.record())
	}
	if err != nil {
		return Object{}, err
	}
	return decodeLive(ref, values[0])
}

func decode(ref Ref, record []byte) (Object, error) {
	if record == nil {
		return Object{}, ErrNotFound
	}
	o := Object{Ref: ref}
	err := store.Unmarshal("the "+string(ref.Kind)+" "+ref.ID, record, format, &o)
	return o, err
}

func decodeLive(ref Ref, record []byte) (Object, error) {
	o, err := decode(ref, record)
	if err == nil && o.expired() {
		return Object{}, ErrNotFound
	}
	return o, err
}

func (o Object) expired() bool { return !o.Expires.IsZero() && !time.Now().Before(o.Expires) }

// Update changes an object. If change returns a reader, that is the new content.
// It is called again whenever another writer came first, and its error ends Update.
func (s *Store) Update(ctx context.Context, ref Ref, change func(*Object) (io.Reader, error)) (Object, error) {
	if !idSyntax.MatchString(ref.ID) {
		return Object{}, ErrNotFound
	}
	var old, next Object
	var unreadable bool
	err := store.Update(ctx, s.records, ref.Key, ref.record(), func(record []byte) (_ []byte, _ time.Duration, err error) {
		if next.Content != old.Content { // of the try before
			s.dropContent(ctx, next)
		}
		if old, err = decodeLive(ref, record); err != nil {
			return nil, 0, err
		}
		next, err = s.revise(ctx, old, change)
		unreadable = errors.Is(err, errReplaced)
		if unreadable { // Either another writer came first, and this swap fails, or the content is lost.
			return record, 0, nil
		} else if err != nil {
			return nil, 0, err
		}
		record, err = json.Marshal(next)
		return record, 0, err
	})
	switch {
	case err != nil:
		return Object{}, err
	case unreadable:
		return Object{}, ErrNotFound
	case next.Content != old.Content:
		s.dropContent(ctx, old)
	}
	return next, nil
}

// revise returns what change makes of an object, and writes all of that but its record.
func (s *Store) revise(ctx context.Context, old Object, change func(*Object) (io.Reader, error)) (Object, error) {
	next := old
	content, err := change(&next)
	if err == nil {
		err = s.writeContent(ctx, &next, content)
	}
	if err == nil {
		err = s.addAliases(ctx, next, old.Aliases)
	}
	if err == nil && !next.Expires.Equal(old.Expires) {
		err = s.collectAt(ctx, next.Ref, next.due())
	}
	return next, err
}

// Delete removes an object, and its content before it returns, or returns ErrNotFound.
func (s *Store) Delete(ctx context.Context, ref Ref) error {
	o, err := s.Get(ctx, ref)
	if err != nil {
		return err
	}
	// Should the rest fail, it is collected.
	if err := s.collectAt(ctx, o.Ref, time.Now()); err != nil {
		return err
	}
	return s.remove(ctx, o)
}

func (s *Store) addAliases(ctx context.Context, o Object, known []string) error {
	for _, id := range o.Aliases {
		if !idSyntax.MatchString(id) || slices.Contains(known, id) {
			continue
		}
		if err := s.records.Put(ctx, o.Key, Ref{o.Key, o.Kind, id}.alias(), []byte(o.ID), 0); err != nil {
			return err
		}
	}
	return nil
}
