package history

import (
	"encoding"
	"hash"
	"sync"

	"toolgate/internal/rawjson"
)

// maxMemo bounds the memo to about 4 MB.
const maxMemo = 1 << 14

// memo has the fingerprints that this process has worked out. Each request of a
// conversation repeats the one before, so only its new messages need to be hashed.
var memo struct {
	sync.RWMutex
	known map[beginning]memoEntry
}

// A beginning is a conversation up to one of its answers, byte for byte.
type beginning struct {
	key, user string
	messages  rawjson.Hash
}

type memoEntry struct {
	fingerprint string
	state       []byte // of the hash, to go on from
}

// recall fills in the first of the prefixes, as far as they are known, and
// returns how many those are. h is then as it was after the last of them.
func recall(h hash.Hash, beginnings []beginning, prefixes []prefix) (n int) {
	memo.RLock()
	defer memo.RUnlock()
	var state []byte
	for ; n < len(beginnings); n++ {
		entry, ok := memo.known[beginnings[n]]
		if !ok {
			break
		}
		prefixes[n].fingerprint, state = entry.fingerprint, entry.state
	}
	if n > 0 {
		_ = h.(encoding.BinaryUnmarshaler).UnmarshalBinary(state) // it wrote that itself
	}
	return n
}

func remember(b beginning, fingerprint string, h hash.Hash) {
	state, _ := h.(encoding.BinaryMarshaler).MarshalBinary()
	memo.Lock()
	defer memo.Unlock()
	if memo.known == nil || len(memo.known) >= maxMemo {
		memo.known = map[beginning]memoEntry{}
	}
	memo.known[b] = memoEntry{fingerprint, state}
}
