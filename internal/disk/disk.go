// Package disk measures the room on a file system, and sets some of it aside.
package disk

// Space is the room in a store, in bytes. The zero Space is that of a store
// with no known limit.
type Space struct{ Free, Total int64 }
