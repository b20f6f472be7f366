package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"toolgate/internal/store"
)

// format is the version of manifests, and of how contents are named.
const format = 1

// state is a checkpoint in memory. It is never changed.
type state struct {
	tree Tree
	// outside holds, for each path of a mount that someone else has changed, the
	// number of the last checkpoint that saw them do it.
	outside map[string]int
	// base is the last manifest that was written in full, and baseTree its tree.
	base     string
	baseTree Tree
}

// A manifest is a state as stored: this header as a line of JSON, and then
// fields that each end in a NUL, because paths may hold any other byte.
//
//	for each entry:         path kind mode size sha256 target origin
//	for each outside path:  path checkpoint
//
// That of a large workspace has only the entries that differ from Base, so that
// saving one file does not cost a list of them all.
type manifest struct {
	V       int    `json:"v"`
	Base    string `json:"base,omitempty"`
	Entries int    `json:"entries"`
	Outside int    `json:"outside,omitempty"`
}

// load reads a manifest and its base, unless near already has that base.
func (a Archive) load(ctx context.Context, origin string, near *state) (*state, error) {
	if origin == "" {
		return &state{}, nil
	}
	s, err := a.read(ctx, origin)
	if err != nil {
		return nil, err
	}
	if s.base == "" {
		s.base, s.baseTree = origin, s.tree
		return s, nil
	}
	if near == nil || near.base != s.base {
		if near, err = a.read(ctx, s.base); err != nil {
			return nil, err
		}
		near.baseTree = near.tree
	}
	s.tree, s.baseTree = near.baseTree.with(s.tree), near.baseTree
	return s, nil
}

// read returns a state whose tree holds only the manifest's own entries.
func (a Archive) read(ctx context.Context, origin string) (*state, error) {
	r, err := a.Blobs.Get(ctx, a.manifestName(origin))
	if err != nil {
		return nil, fmt.Errorf("reading checkpoint %s: %w", origin, err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("%w: reading checkpoint %s: %w", store.ErrUnavailable, origin, err)
	}
	header, body, _ := strings.Cut(string(data), "\n")
	var m manifest
	if err := store.Unmarshal("checkpoint "+origin, []byte(header), format, &m); err != nil {
		return nil, err
	}
	s, err := m.decode(body)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %s is damaged: %w", origin, err)
	}
	return s, nil
}

func (m manifest) decode(body string) (_ *state, err error) {
	if min(m.Entries, m.Outside) < 0 || max(m.Entries, m.Outside) > len(body) || strings.Count(body, "\x00") != 7*m.Entries+2*m.Outside {
		return nil, errors.New("it has the wrong number of fields")
	}
	text := func() (field string) {
		field, body, _ = strings.Cut(body, "\x00")
		return field
	}
	number := func(base int) int64 {
		n, bad := strconv.ParseInt(text(), base, 64)
		if bad != nil {
			err = bad
		}
		return n
	}
	s := &state{tree: make(Tree, m.Entries), outside: make(map[string]int, m.Outside), base: m.Base}
	for range m.Entries {
		name := text()
		s.tree[name] = Entry{Kind(text()), fs.FileMode(number(8)), number(10), text(), text(), text()}
	}
	for range m.Outside {
		name := text()
		s.outside[name] = int(number(10))
	}
	return s, err
}

// write stores s, and makes it its own base unless it is close to the one it has.
func (a Archive) write(ctx context.Context, origin string, s *state) error {
	base, entries := s.base, s.baseTree.differences(s.tree, func(a, b Entry) bool { return a == b })
	if base == "" || len(entries) > len(s.tree)/8 {
		base, entries = "", s.tree
		s.base, s.baseTree = origin, s.tree
	}
	var out strings.Builder
	if err := json.NewEncoder(&out).Encode(manifest{format, base, len(entries), len(s.outside)}); err != nil {
		return err
	}
	for name, e := range entries {
		fmt.Fprintf(&out, "%s\x00%s\x00%o\x00%d\x00%s\x00%s\x00%s\x00", name, e.Kind, uint32(e.Mode), e.Size, e.SHA256, e.Target, e.origin)
	}
	for name, n := range s.outside {
		fmt.Fprintf(&out, "%s\x00%d\x00", name, n)
	}
	return a.Blobs.Put(ctx, a.manifestName(origin), strings.NewReader(out.String()), int64(out.Len()))
}
