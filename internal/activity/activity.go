// Package activity keeps, for operators, what no session's own record has: what a
// run is doing just now, what it cost without claiming its session, why it failed,
// and who is being refused.
//
// It only reads events, and nothing but the admin API depends on it. So a write
// that fails is not tried again, and fails no request.
package activity

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"toolgate/internal/event"
	"toolgate/internal/secret"
	"toolgate/internal/store"
)

const (
	format       = 1
	writeEvery   = 100 * time.Millisecond // so what is over sooner is never written
	storeTimeout = 2 * time.Second
)

// A Board is an [event.Sink] whose notes all replicas share.
type Board struct {
	store  store.Store
	masker *secret.Masker
	keep   time.Duration // a session's bill, after its last run

	runs     sync.Map // request id to *run
	refusals refusals

	stop   context.CancelFunc
	writer sync.WaitGroup
}

// New returns a board that writes until Close. keep is how long sessions last.
func New(s store.Store, masker *secret.Masker, keep time.Duration) *Board {
	ctx, stop := context.WithCancel(context.Background())
	b := &Board{store: s, masker: masker, keep: keep, stop: stop}
	b.writer.Go(func() {
		for tick := time.Tick(writeEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				b.write(ctx)
			}
		}
	})
	return b
}

// Close stops writing.
func (b *Board) Close() {
	b.stop()
	b.writer.Wait()
}

func (b *Board) write(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	b.writeRefusals(ctx)
	for _, r := range b.runs.Range {
		b.show(ctx, r.(*run))
	}
}

// Emit never fails.
func (b *Board) Emit(ctx context.Context, scope event.Scope, e event.Event) error {
	switch e := e.(type) {
	case event.RequestEnd:
		b.noteRefusal(scope, e)
	case event.SessionEntered:
		b.entered(ctx, scope, e)
	case event.SessionLeft:
		b.left(ctx, scope, e)
	case event.SessionStart, event.ToolStart, event.ToolResult:
		if r, ok := b.runs.Load(scope.Request); ok {
			b.follow(r.(*run), e)
		}
	}
	return nil
}

// excerpt masks text, and cuts it to about size bytes.
func (b *Board) excerpt(text string, size int) string {
	const overlap = 4096 // so that a secret is not cut in two, and missed
	masked, _ := b.masker.Mask(text[:min(len(text), size+overlap)])
	if len(masked) <= size {
		return strings.Clone(masked)
	}
	return strings.ToValidUTF8(masked[:size], "") + "…"
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // text, finite numbers and times cannot fail
	return data
}

// decode leaves into as it is if nothing is stored.
func decode(what string, stored []byte, into any) error {
	if stored == nil {
		return nil
	}
	return store.Unmarshal(what, stored, format, into)
}
