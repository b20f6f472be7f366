package app

import (
	"errors"
	"slices"
)

// closers releases what was acquired, last first.
type closers []func() error

func (c *closers) onClose(release func() error) { *c = append(*c, release) }

func (c *closers) onStop(stop func()) {
	c.onClose(func() error {
		stop()
		return nil
	})
}

// Close releases everything, whatever fails on the way. Closing twice is harmless.
func (c *closers) Close() (err error) {
	for _, release := range slices.Backward(*c) {
		err = errors.Join(err, release())
	}
	*c = nil
	return err
}
