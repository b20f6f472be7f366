package rawjson

import (
	"hash/maphash"
	"unsafe"
)

var seed = maphash.MakeSeed()

// A Hash stands for a sequence of values, byte for byte, within this process.
// Its seed is secret, so nobody can choose two sequences that have the same.
type Hash uint64

// Add returns the hash of the sequence that goes on with v.
func (h Hash) Add(v []byte) Hash {
	// Comparable takes a string in one go, at three times the speed of maphash.Bytes.
	return Hash(maphash.Comparable(seed, struct {
		before Hash
		text   string
	}{h, unsafe.String(unsafe.SliceData(v), len(v))}))
}
