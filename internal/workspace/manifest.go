package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"toolgate/internal/store"
	"toolgate/sandbox"
)

// format is the version of manifests, and of how contents are named.
const format = 2

// state is a checkpoint in memory. It is never changed.
type state struct {
	tree Tree
	// outside holds, for each path of a mount that someone else has changed, the
	// number of the last checkpoint that saw them do it.
	outside map[string]int
	// base is the last manifest that was written in full, and baseTree its tree.
	base     string
	baseTree Tree
	// manifests has the sizes of its own and its base's, by origin.
	manifests tally
}

// A manifest is a state as stored: this header as a line of JSON, and then
// fields that each end in a NUL, because paths may hold any other byte.
//
//	for each entry:         path kind mode size sha256 target chunks link omitted stamp
//	for each outside path:  path checkpoint
//
// In place of chunks, =PATH stands for those of an earlier entry in the same manifest.
//
// That of a large workspace has only the entries that differ from Base, so that
// saving one file does not cost a list of them all.
//
// In format 1 an entry ends with the origin of its contents in place of chunks,
// and those are whole in the blob SESSION/files/SHA256.NONCE.
type manifest struct {
	V       int    `json:"v"`
	Base    string `json:"base,omitempty"`
	Entries int    `json:"entries"`
	Outside int    `json:"outside,omitempty"`
	CRC     uint32 `json:"crc,omitempty"` // of the fields, from format 2 on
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
	s.manifests[s.base] = near.manifests[s.base]
	return s, nil
}

// read returns a state whose tree holds only the manifest's own entries.
func (a Archive) read(ctx context.Context, origin string) (*state, error) {
	var data bytes.Buffer
	if err := a.readAll(ctx, a.manifestName(origin), &data); err != nil {
		return nil, fmt.Errorf("reading checkpoint %s: %w", origin, err)
	}
	header, body, _ := bytes.Cut(data.Bytes(), []byte("\n"))
	var m manifest
	var s *state
	err := store.Unmarshal("its header", header, format, &m)
	if err == nil {
		s, err = m.decode(body)
	}
	switch {
	case errors.Is(err, store.ErrNewerFormat):
		return nil, fmt.Errorf("reading checkpoint %s: %w", origin, err)
	case err != nil:
		return nil, fmt.Errorf("reading checkpoint %s: %w: %w", origin, ErrLost, err)
	}
	s.manifests = tally{origin: int64(data.Len())}
	return s, nil
}

func (m manifest) decode(data []byte) (_ *state, err error) {
	body, fields := string(data), 10
	if m.V == 1 {
		fields = 7
	} else if crc32.ChecksumIEEE(data) != m.CRC {
		return nil, errors.New("its checksum is wrong")
	}
	if min(m.Entries, m.Outside) < 0 || max(m.Entries, m.Outside) > len(body) || strings.Count(body, "\x00") != fields*m.Entries+2*m.Outside {
		return nil, errors.New("it has the wrong number of fields")
	}
	text := func() (field string) {
		field, body, _ = strings.Cut(body, "\x00")
		return field
	}
	number := func(base int) uint64 {
		n, bad := strconv.ParseUint(text(), base, 64)
		if bad != nil {
			err = bad
		}
		return n
	}
	s := &state{tree: make(Tree, m.Entries), outside: make(map[string]int, m.Outside), base: m.Base}
	for range m.Entries {
		name := text()
		e := Entry{Kind: Kind(text()), Mode: fs.FileMode(number(8)), Size: int64(number(10)), SHA256: text(), Target: text(), stored: text()}
		if m.V > 1 {
			e.Link, e.Omitted, e.stamp = text(), sandbox.Reason(text()), number(16)
			if first, isTwin := strings.CutPrefix(e.stored, "="); isTwin {
				e.stored = s.tree[first].stored
			}
		} else if session, nonce, has := strings.Cut(e.stored, "/"); has {
			e.stored = chunk{blob: session + "/" + e.SHA256 + "." + nonce, blobSize: e.Size, size: e.Size}.String()
		}
		s.tree[name] = e
	}
	for range m.Outside {
		name := text()
		s.outside[name] = int(number(10))
	}
	return s, err
}

// encode returns the manifest of a state that is still being made, and makes that
// its own base unless it is close to the one it has.
func (s *state) encode(origin string) io.Reader {
	base, entries := s.base, s.tree
	if len(s.tree) <= 2*len(s.baseTree) {
		entries = s.baseTree.differences(s.tree, func(a, b Entry) bool { return a == b })
	}
	if base == "" || len(entries) > len(s.tree)/8 {
		base, entries = "", s.tree
		s.base, s.baseTree = origin, s.tree
	}
	body := make([]byte, 0, 200*len(entries))
	add := func(fields ...string) {
		for _, field := range fields {
			body = append(append(body, field...), 0)
		}
	}
	seen := twins{}
	for name, e := range entries {
		if first := seen.add(name, e); first != "" {
			e.stored = "=" + first
		}
		add(name, string(e.Kind), strconv.FormatUint(uint64(e.Mode), 8), strconv.FormatInt(e.Size, 10), e.SHA256, e.Target,
			e.stored, e.Link, string(e.Omitted), strconv.FormatUint(e.stamp, 16))
	}
	for name, n := range s.outside {
		add(name, strconv.Itoa(n))
	}
	header, _ := json.Marshal(manifest{format, base, len(entries), len(s.outside), crc32.ChecksumIEEE(body)}) // of strings and numbers
	header = append(header, '\n')
	s.manifests = tally{s.base: s.manifests[s.base]}
	s.manifests[origin] = int64(len(header) + len(body))
	return io.MultiReader(bytes.NewReader(header), bytes.NewReader(body))
}
