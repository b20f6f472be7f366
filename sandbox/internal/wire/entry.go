package wire

import (
	"encoding/base64"
	"encoding/binary"
)

// Kind says what is at a path.
type Kind uint8

// The kinds of entry.
const (
	KindFile Kind = iota + 1
	KindDir
	KindSymlink
	KindRemoved
	KindOmitted // there, but left out of the scan with all below it
)

// The reasons for which a scan leaves a path out.
const (
	OverQuota  = "quota"
	Crowded    = "crowded"
	TooDeep    = "deep"
	Ignored    = "ignored"
	Busy       = "busy"
	Special    = "special"
	Unreadable = "unreadable"
)

// Entry is the state of one path.
type Entry struct {
	Path   Name
	Kind   Kind
	Mode   uint32 `json:",omitzero"`
	Size   int64  `json:",omitzero"`
	SHA256 string `json:",omitzero"`
	Target Name   `json:",omitzero"`
	Link   Name   `json:",omitzero"` // the first path of the same file, if this is a further one
	Reason string `json:",omitzero"` // for KindOmitted
	Stamp  uint64 `json:",omitzero"` // changes when the file does; 0 if unknown
}

// Entries travel as one string of base64. As JSON objects, they would take
// longer than reading the files that they describe.
type Entries []Entry

// MarshalText implements [encoding.TextMarshaler].
func (entries Entries) MarshalText() ([]byte, error) {
	raw := make([]byte, 0, 128*len(entries))
	for _, e := range entries {
		for _, n := range [...]uint64{uint64(e.Kind), uint64(e.Mode), uint64(e.Size), e.Stamp} {
			raw = binary.AppendUvarint(raw, n)
		}
		for _, text := range [...]string{string(e.Path), e.SHA256, string(e.Target), string(e.Link), e.Reason} {
			raw = append(binary.AppendUvarint(raw, uint64(len(text))), text...)
		}
	}
	return base64.StdEncoding.AppendEncode(nil, raw), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (entries *Entries) UnmarshalText(encoded []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	number := func() uint64 {
		n, size := binary.Uvarint(raw)
		if size <= 0 {
			err = ErrMalformed
			return 0
		}
		raw = raw[size:]
		return n
	}
	text := func() (field string) {
		if size := number(); size > uint64(len(raw)) {
			err = ErrMalformed
		} else {
			field, raw = string(raw[:size]), raw[size:]
		}
		return field
	}
	*entries = make(Entries, 0, min(len(raw)/64, Batch))
	for err == nil && len(raw) > 0 {
		if len(*entries) == MaxEntries {
			return ErrMalformed
		}
		*entries = append(*entries, Entry{
			Kind: Kind(number()), Mode: uint32(number()), Size: int64(number()), Stamp: number(),
			Path: Name(text()), SHA256: text(), Target: Name(text()), Link: Name(text()), Reason: text(),
		})
	}
	return err
}

// Scan says how to compare the workspace with the baseline.
type Scan struct {
	Quota  int64    `json:",omitzero"` // bytes; 0 for no limit
	Inline int64    `json:",omitzero"` // the size up to which contents follow their entries
	Full   bool     `json:",omitzero"` // also report what has not changed
	Ignore bool     `json:",omitzero"` // leave out what git ignores
	Keep   []string `json:",omitzero"` // except these folders
	Plain  bool     `json:",omitzero"` // no hard links, stamps or omissions: over a limit, the scan fails
}

// Carries reports whether the contents of a changed entry follow its batch.
func (s Scan) Carries(e Entry) bool { return e.Size > 0 && e.Size <= s.Inline && e.Link == "" }
