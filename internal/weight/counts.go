package weight

import (
	"slices"
	"sync"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// maxCounts bounds memory. A count that is forgotten only makes a bound looser.
const maxCounts = 1 << 14

// Counts remembers what upstreams have counted for requests. A conversation's
// next request begins with the last, so only what is new in it needs a bound.
// The zero value is ready, and is safe for concurrent use.
type Counts struct {
	mu     sync.Mutex
	tokens map[Digest]int64
}

// A Digest stands for a request's tools and messages, as one payer sent them to one model.
type Digest rawjson.Hash

// Digests returns a digest for each beginning of a request. The last is of all of it.
func Digests(payer string, model budgets.Model, request *chat.Request) []Digest {
	var h rawjson.Hash
	write := func(piece []byte) { h = h.Add(piece) }
	for _, name := range [...]string{payer, model.Upstream, model.Name} {
		write([]byte(name))
	}
	visitTools(request, write)
	digests := make([]Digest, len(request.Messages))
	for i := range digests {
		visitMessage(request.Messages[i], write)
		digests[i] = Digest(h)
	}
	return digests
}

// Remember notes the input tokens of the request that has this digest.
func (c *Counts) Remember(digest Digest, tokens int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tokens == nil || len(c.tokens) >= maxCounts {
		c.tokens = map[Digest]int64{}
	}
	c.tokens[digest] = tokens
}

// Bound bounds a request by the longest beginning of it that was counted, if any was.
func (c *Counts) Bound(model budgets.Model, request *chat.Request, digests []Digest) (tokens int64, ok bool) {
	tokens, counted := c.longest(digests)
	if counted == 0 {
		return 0, false
	}
	visitFields(request, func(json []byte) { tokens += int64(len(json)) })
	return tokens + Of(model, request.Messages[counted:]).Tokens, true
}

func (c *Counts) longest(digests []Digest) (tokens int64, messages int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, digest := range slices.Backward(digests) {
		if tokens, ok := c.tokens[digest]; ok {
			return tokens, i + 1
		}
	}
	return 0, 0
}
