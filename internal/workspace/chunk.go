package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// A chunk is a run of a file's bytes, and says where they are stored. A small
// file is one chunk in a pack; each chunk of a large one has a blob to itself.
type chunk struct {
	blob     string // SESSION/NAME; see Archive
	blobSize int64
	offset   int64
	size     int64
	sha256   string
}

// String is the chunk as a manifest has it. The only chunk of a file goes
// without its hash, which is the file's.
func (c chunk) String() string {
	decimal := func(n int64) string { return strconv.FormatInt(n, 10) }
	return c.blob + ":" + decimal(c.blobSize) + ":" + decimal(c.offset) + ":" + decimal(c.size) + ":" + c.sha256
}

// chunks yields a file's chunks in order.
func (e Entry) chunks(yield func(chunk) bool) {
	for text := range strings.SplitSeq(e.stored, " ") {
		if text == "" {
			return
		}
		field := func() (first string) {
			first, text, _ = strings.Cut(text, ":")
			return first
		}
		number := func() int64 {
			n, _ := strconv.ParseInt(field(), 10, 64) // a wrong one fails the hash
			return max(n, 0)
		}
		c := chunk{field(), number(), number(), number(), field()}
		if c.sha256 == "" {
			c.sha256 = e.SHA256
		}
		if !yield(c) {
			return
		}
	}
}

// isIn reports whether any of a file's bytes are in one of the blobs.
func (e Entry) isIn(blobs map[string]bool) bool {
	if len(blobs) > 0 {
		for c := range e.chunks {
			if blobs[c.blob] {
				return true
			}
		}
	}
	return false
}

// blobs returns the sizes of the blobs that hold a tree's contents.
func (t Tree) blobs() tally {
	sizes := tally{}
	for e := range t.distinct {
		if pack, _, _ := strings.Cut(e.stored, ":"); e.Size <= smallFile && sizes[pack] > 0 {
			continue
		}
		for c := range e.chunks {
			sizes[c.blob] = c.blobSize
		}
	}
	return sizes
}

// slackPacks returns the packs that also hold contents which the tree lacks.
func (t Tree) slackPacks() map[string]bool {
	seen, used := map[chunk]bool{}, map[string]int64{}
	slack := map[string]bool{}
	for e := range t.distinct {
		for c := range e.chunks {
			if seen[c] {
				continue
			}
			seen[c], slack[c.blob] = true, true
			used[c.blob] += c.size
			if used[c.blob] == c.blobSize {
				delete(slack, c.blob)
			}
		}
	}
	return slack
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
