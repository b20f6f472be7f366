package upstream

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const maxSignatures = 1 << 16

// signers remembers who signed a piece of reasoning, since clients send that back
// with no word of where it came from, also after they have changed the model. A
// signature that it does not know is taken for one of the model's own upstream.
type signers struct {
	mu sync.RWMutex
	// These are apart so that the many usual answers do not crowd out the few of fallbacks.
	usual, fallbacks map[uint64]*target
}

func newSigners() *signers {
	return &signers{usual: map[uint64]*target{}, fallbacks: map[uint64]*target{}}
}

// hashSignature ignores escapes, which a client may write in its own way.
func hashSignature(signature rawjson.Value) uint64 { return maphash.String(seed, signature.Text()) }

func (s *signers) note(m chat.Message, signer, own *target) {
	known := s.fallbacks
	if signer == own {
		known = s.usual
	}
	for _, signature := range m.Signatures() {
		key := hashSignature(signature)
		s.mu.Lock()
		delete(s.fallbacks, key)
		makeRoom(known, maxSignatures)
		known[key] = signer
		s.mu.Unlock()
	}
}

func (s *signers) empty() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.usual)+len(s.fallbacks) == 0
}

// foreign reports whether any part of a message was signed by another than the reader.
func (s *signers) foreign(m chat.Message, reader, own *target) bool {
	return slices.ContainsFunc(m.Signatures(), func(signature rawjson.Value) bool {
		key := hashSignature(signature)
		s.mu.RLock()
		defer s.mu.RUnlock()
		return cmp.Or(s.fallbacks[key], s.usual[key], own) != reader
	})
}
