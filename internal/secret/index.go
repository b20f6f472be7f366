package secret

import (
	"encoding/base64"
	"encoding/binary"
	"hash/maphash"
	"net/url"
	"slices"
	"strconv"
)

const (
	minLength  = 8 // also the width of the window that slides over a text
	filterBits = 18
)

// An index finds any of many secrets in one pass. The last eight bytes read
// pick a bit in a filter, then the lengths of the secrets that end so, and
// only then is the text compared. Thus secrets with a common start or a common
// end cost no more than others.
type index struct {
	filter  [1 << filterBits / 64]uint64
	lengths map[uint64][]int
	seed    maphash.Seed
	hashes  map[uint64]struct{}
}

func newIndex(secrets []string) *index {
	x := &index{lengths: map[uint64][]int{}, seed: maphash.MakeSeed(), hashes: map[uint64]struct{}{}}
	for _, secret := range secrets {
		if len(secret) < minLength {
			continue
		}
		quoted := strconv.Quote(secret)
		// Base64 is cut to whole groups, so that it is found whatever followed the secret.
		encoded := base64.StdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))
		for _, form := range []string{secret, quoted[1 : len(quoted)-1], url.QueryEscape(secret), encoded} {
			x.add(form)
		}
	}
	return x
}

func (x *index) add(secret string) {
	tail := binary.BigEndian.Uint64([]byte(secret[len(secret)-minLength:]))
	word, bit := slot(tail)
	x.filter[word] |= bit
	if !slices.Contains(x.lengths[tail], len(secret)) {
		x.lengths[tail] = append(x.lengths[tail], len(secret))
	}
	x.hashes[maphash.String(x.seed, secret)] = struct{}{}
}

func slot(window uint64) (word, bit uint64) {
	const goldenRatio = 0x9E3779B97F4A7C15
	n := window * goldenRatio >> (64 - filterBits)
	return n / 64, 1 << (n % 64)
}

// find appends the places of the secrets in text.
func (x *index) find(spans []span, text string) []span {
	if len(x.hashes) == 0 {
		return spans
	}
	var window uint64
	for i := range len(text) {
		window = window<<8 | uint64(text[i])
		if word, bit := slot(window); x.filter[word]&bit == 0 {
			continue
		}
		for _, length := range x.lengths[window] {
			if length > i+1 {
				continue
			}
			if _, ok := x.hashes[maphash.String(x.seed, text[i+1-length:i+1])]; ok {
				spans = append(spans, span{i + 1 - length, i + 1})
			}
		}
	}
	return spans
}
