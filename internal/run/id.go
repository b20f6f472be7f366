package run

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// An id is the prefix, a name, and a check that ties it to its key. So another
// key's id is known for what it is, even though most runs have no record.
const (
	idPrefix    = "run_"
	nameLength  = 24
	checkLength = 8
)

// newID gives all requests with one idempotency key the same id.
func newID(req *Request) string {
	name := strings.ToLower(rand.Text())
	if req.Once != "" {
		name = digest(nil, req.Key.Name, req.User, req.Once)
	}
	return signID(req.Key.Name, name[:nameLength])
}

func signID(key, name string) string { return idPrefix + name + digest(nil, key, name)[:checkLength] }

func isOwnID(key, id string) bool {
	name := strings.TrimPrefix(id, idPrefix)
	return len(name) == nameLength+checkLength && id == signID(key, name[:nameLength])
}

// requestHash is equal for requests that count as the same. Plain chat never needs it.
func (r *Run) requestHash() string {
	r.hashOnce.Do(func() { r.hash = digest(r.req.Body, r.req.User, r.req.Session)[:32] })
	return r.hash
}

func digest(body []byte, fields ...string) string {
	head := make([]byte, 0, 128)
	for _, field := range fields {
		head = append(append(strconv.AppendInt(head, int64(len(field)), 10), ':'), field...)
	}
	h := sha256.New()
	h.Write(head)
	h.Write(body)
	return hex.EncodeToString(h.Sum(head[:0]))
}
