package store

import (
	"context"
	"errors"
	"time"
)

// ErrUnchanged is what a Change returns to leave the value as it is.
var ErrUnchanged = errors.New("the value stays as it is")

// A Change makes a value's next state of its present one. Nil stands for a
// missing value, both ways. It may be called several times.
type Change func(old []byte) (next []byte, ttl time.Duration, err error)

// Update applies change by compare-and-set, and begins again whenever another
// writer came between. It returns change's error, unless that is ErrUnchanged.
func Update(ctx context.Context, s Store, space, name string, change Change) error {
	values, err := s.Get(ctx, space, name)
	if err != nil {
		return err
	}
	return UpdateFrom(ctx, s, space, name, values[0], change)
}

// UpdateFrom is Update for a caller who expects the value to be old, and so
// saves a read unless that is wrong.
func UpdateFrom(ctx context.Context, s Store, space, name string, old []byte, change Change) error {
	for {
		next, ttl, err := change(old)
		if errors.Is(err, ErrUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if swapped, err := s.Swap(ctx, space, name, old, next, ttl); swapped || err != nil {
			return err
		}
		values, err := s.Get(ctx, space, name)
		if err != nil {
			return err
		}
		old = values[0]
	}
}
