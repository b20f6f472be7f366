package sandbox

import (
	"context"
	"time"

	"toolgate/sandbox/internal/wire"
)

// Stop ends all processes in the sandbox, and returns when they are gone. With
// a grace they get SIGTERM, and that long to finish, before they are killed.
// The sandbox stays usable.
func (s *Sandbox) Stop(ctx context.Context, grace time.Duration) error {
	_, err := s.ask(ctx, wire.Request{Op: wire.OpStop, Run: wire.Run{Timeout: grace}})
	return err
}

// Freeze suspends all processes in the sandbox, so that its files hold still,
// until thaw is called or the context ends.
func (s *Sandbox) Freeze(ctx context.Context) (thaw func(), err error) {
	x, err := s.begin(ctx, wire.Request{Op: wire.OpFreeze})
	if err != nil {
		return nil, err
	}
	if _, err := x.reply(); err != nil {
		_ = x.Close()
		return nil, err
	}
	return func() { _ = x.Close() }, nil
}
