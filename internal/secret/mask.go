// Package secret keeps credentials out of what models, logs and sandboxes see.
package secret

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
)

// Placeholder stands where a secret was.
const Placeholder = "[REDACTED]"

// A Masker hides the configured secrets, and well-known shapes of tokens and
// private keys. It is safe for concurrent use. A nil Masker knows only the shapes.
type Masker struct {
	known atomic.Pointer[index]
}

// NewMasker returns a Masker for the secrets. Those under 8 bytes are ignored,
// since they would match ordinary words.
func NewMasker(secrets []string) *Masker {
	m := new(Masker)
	m.Replace(secrets)
	return m
}

// Replace makes the Masker hide these secrets in place of the earlier ones.
func (m *Masker) Replace(secrets []string) { m.known.Store(newIndex(secrets)) }

// A span is the place of a secret in a text.
type span struct{ start, end int }

// Mask returns text with each secret replaced, and how many there were. Its
// cost does not grow with the number of secrets, and clean text is not copied.
func (m *Masker) Mask(text string) (string, int) {
	if len(text) < minLength {
		return text, 0
	}
	spans := findShapes(nil, text)
	if m != nil {
		spans = m.known.Load().find(spans, text)
	}
	if len(spans) == 0 {
		return text, 0
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	done, count := 0, 0
	for _, s := range spans {
		if s.start >= done {
			masked.WriteString(text[done:s.start])
			masked.WriteString(Placeholder)
			count++
		}
		done = max(done, s.end)
	}
	masked.WriteString(text[done:])
	return masked.String(), count
}
