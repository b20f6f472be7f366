package blob

import (
	"crypto/sha256"
	"fmt"
)

// KeyPrefix begins the name of every blob that an API key keeps. Keys share
// none, and what is below it is what limits.storage counts and a purge removes.
func KeyPrefix(key string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s", len(key), key))
	return fmt.Sprintf("sessions/%x/", sum[:12])
}
