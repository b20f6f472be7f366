package capacity

import "sync"

// leverage is how many times what is still free one key may hold. Alone, a key
// can take eight ninths of anything; several greedy ones end with equal parts,
// and always leave some for a newcomer.
const leverage = 8

// share returns how much more a key that holds some may take of what is free.
func share(held, free int64) int64 { return (leverage*free - held) / (leverage + 1) }

// Shares divides something that is in flight, such as requests or their bytes,
// among keys. The zero Shares is ready, and it is safe for concurrent use.
type Shares struct {
	mu    sync.Mutex
	total int64
	held  map[string]int64
}

// Take counts n more against a key, and reports whether that is within limit.
// If others may want some, a key that holds much must also leave some free.
func (s *Shares) Take(key string, n, limit int64, shared bool) bool {
	if n == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := limit - s.total - n; left < 0 || shared && s.held[key] > leverage*left {
		return false
	}
	if s.held == nil {
		s.held = map[string]int64{}
	}
	s.total += n
	s.held[key] += n
	return true
}

// Return gives back what Take has counted.
func (s *Shares) Return(key string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n == 0 {
		return
	}
	s.total -= n
	s.held[key] -= n
	if s.held[key] == 0 {
		delete(s.held, key)
	}
}
