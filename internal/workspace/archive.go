package workspace

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"toolgate/internal/blob"
	"toolgate/internal/store"
)

// format is the version of manifests, and of how contents are named.
const format = 1

// An Archive holds the manifests and contents of a session and its forks, which
// share whatever they have not changed.
//
// Every save has an origin, SESSION/NONCE, and writes
//
//	SESSION/files/NONCE.json    the manifest
//	SESSION/files/SHA256.NONCE  each content that the workspace did not yet hold
//
// No name is ever written twice. So a blob that no checkpoint refers to will
// never be needed again, and collecting it cannot race with a later save.
type Archive struct {
	Blobs  blob.Store
	Prefix string // ends in a slash
}

// Collectable reports whether a blob is an archive's, and lives only as long as
// a checkpoint refers to it.
func Collectable(name string) bool { return path.Base(path.Dir(name)) == "files" }

func (a Archive) manifestName(origin string) string {
	session, nonce, _ := strings.Cut(origin, "/")
	return a.Prefix + session + "/files/" + nonce + ".json"
}

func (a Archive) contentsName(e Entry) string {
	session, nonce, _ := strings.Cut(e.origin, "/")
	return a.Prefix + session + "/files/" + e.SHA256 + "." + nonce
}

// Open reads a file of one of the archive's trees.
func (a Archive) Open(ctx context.Context, e Entry) (io.ReadCloser, error) {
	if !e.hasContents() {
		return io.NopCloser(strings.NewReader("")), nil
	}
	return a.Blobs.Get(ctx, a.contentsName(e))
}

// Tree reads a checkpoint, in at most two reads.
func (a Archive) Tree(ctx context.Context, c Checkpoint) (Tree, error) {
	s, err := a.load(ctx, c.Manifest, nil)
	if err != nil {
		return nil, err
	}
	return s.tree, nil
}

// References returns the names of all the blobs that checkpoints need.
func (a Archive) References(ctx context.Context, checkpoints []Checkpoint) (map[string]bool, error) {
	names := map[string]bool{}
	var last *state
	for _, c := range checkpoints {
		if c.Manifest == "" || names[a.manifestName(c.Manifest)] {
			continue
		}
		s, err := a.load(ctx, c.Manifest, last)
		if err != nil {
			return nil, err
		}
		last = s
		names[a.manifestName(c.Manifest)], names[a.manifestName(s.base)] = true, true
		for _, e := range s.tree {
			if e.hasContents() {
				names[a.contentsName(e)] = true
			}
		}
	}
	return names, nil
}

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

// manifest is a state as stored. That of a large workspace lists only what
// differs from Base, so that saving one file does not cost a list of them all.
type manifest struct {
	V       int            `json:"v"`
	Base    string         `json:"base,omitempty"`
	Entries []storedEntry  `json:"entries"`
	Outside map[string]int `json:"outside,omitempty"`
}

type storedEntry struct {
	Path   string      `json:"path"`
	Kind   Kind        `json:"kind,omitempty"`
	Mode   fs.FileMode `json:"mode,omitempty"`
	Size   int64       `json:"size,omitempty"`
	SHA256 string      `json:"sha256,omitempty"`
	Target string      `json:"target,omitempty"`
	Origin string      `json:"origin,omitempty"`
}

// load reads a manifest and its base, unless near already has that base.
func (a Archive) load(ctx context.Context, origin string, near *state) (*state, error) {
	if origin == "" {
		return &state{}, nil
	}
	m, entries, err := a.read(ctx, origin)
	if err != nil {
		return nil, err
	}
	s := &state{tree: entries, base: origin, baseTree: entries, outside: rekey(m.Outside, unescape)}
	if m.Base == "" {
		return s, nil
	}
	if s.base = m.Base; near != nil && near.base == m.Base {
		s.baseTree = near.baseTree
	} else if _, s.baseTree, err = a.read(ctx, m.Base); err != nil {
		return nil, err
	}
	s.tree = s.baseTree.with(entries)
	return s, nil
}

func (a Archive) read(ctx context.Context, origin string) (m manifest, entries Tree, err error) {
	r, err := a.Blobs.Get(ctx, a.manifestName(origin))
	if err != nil {
		return m, nil, fmt.Errorf("reading checkpoint %s: %w", origin, err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return m, nil, fmt.Errorf("%w: reading checkpoint %s: %w", store.ErrUnavailable, origin, err)
	}
	if err := store.Unmarshal("checkpoint "+origin, data, format, &m); err != nil {
		return m, nil, err
	}
	entries = make(Tree, len(m.Entries))
	for _, e := range m.Entries {
		entries[unescape(e.Path)] = Entry{e.Kind, e.Mode, e.Size, e.SHA256, unescape(e.Target), e.Origin}
	}
	return m, entries, nil
}

// write stores s, and makes it its own base unless it is close to the one it has.
func (a Archive) write(ctx context.Context, origin string, s *state) error {
	m := manifest{V: format, Base: s.base, Outside: rekey(s.outside, escape)}
	entries := s.baseTree.differences(s.tree, func(a, b Entry) bool { return a == b })
	if s.base == "" || len(entries) > len(s.tree)/8 {
		m.Base, entries = "", s.tree
		s.base, s.baseTree = origin, s.tree
	}
	for _, name := range entries.Paths() {
		e := entries[name]
		m.Entries = append(m.Entries, storedEntry{escape(name), e.Kind, e.Mode, e.Size, e.SHA256, escape(e.Target), e.origin})
	}
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return a.Blobs.Put(ctx, a.manifestName(origin), bytes.NewReader(data), int64(len(data)))
}

// escape lets a name that is not UTF-8 through JSON, behind a byte that no path has.
func escape(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return "\x00" + base64.StdEncoding.EncodeToString([]byte(name))
}

func unescape(name string) string {
	encoded, escaped := strings.CutPrefix(name, "\x00")
	if !escaped {
		return name
	}
	decoded, _ := base64.StdEncoding.DecodeString(encoded)
	return string(decoded)
}

func rekey(m map[string]int, rename func(string) string) map[string]int {
	out := make(map[string]int, len(m))
	for name, n := range m {
		out[rename(name)] = n
	}
	return out
}
