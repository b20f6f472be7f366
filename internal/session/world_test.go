package session

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/store"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

var stores = map[string]func(testing.TB) store.Store{
	"sqlite": func(t testing.TB) store.Store {
		return store.NewSQLite(must(store.OpenSQLite(filepath.Join(t.TempDir(), "db"))))
	},
	"redis": func(t testing.TB) store.Store { return store.NewRedis(must(store.DialRedis(testenv.Redis(t).URL()))) },
}

// A world is what replicas share, with a clock that tests can push forward.
type world struct {
	testing.TB
	store *spiedStore
	blobs *spiedBlobs
	ahead atomic.Int64
}

func newWorld(t testing.TB, kind string) *world {
	w := &world{TB: t, store: &spiedStore{Store: stores[kind](t)}}
	t.Cleanup(func() { _ = w.store.Close() })
	w.blobs = &spiedBlobs{Store: must(blob.Open(t.Context(), "", t.TempDir()))}
	return w
}

func onBothStores(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	for kind := range stores {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, kind))
		})
	}
}

const testTTL = 24 * time.Hour

func (w *world) pass(d time.Duration) { w.ahead.Add(int64(d)) }

func (w *world) replica() *Sessions { return w.replicaWith(sandbox.Options{}) }

func (w *world) replicaWith(pool sandbox.Options) *Sessions {
	s := must(New(w.Context(), Options{
		Store: w.store, Blobs: w.blobs, Pool: sandboxenv.Pool(w, pool), TTL: testTTL, Quota: 1 << 20,
		Now: func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) },
	}))
	w.Cleanup(func() { _ = s.Close() })
	return s
}

// stored returns the contents of all blobs.
func (w *world) stored() string {
	var all strings.Builder
	for info, err := range w.blobs.List(w.Context(), "sessions/") {
		check(err)
		all.WriteString(readAll(must(w.blobs.Store.Get(w.Context(), info.Name))))
	}
	return all.String()
}

func readAll(r io.ReadCloser) string {
	defer r.Close()
	return string(must(io.ReadAll(r)))
}

type spiedStore struct {
	store.Store
	reads, writes atomic.Int64
	loseReply     atomic.Bool // of the next Swap, which still happens
	down          atomic.Bool // for Swap

	mu      sync.Mutex
	written map[[2]string]bool
	touched []string
}

func (s *spiedStore) note(space, name string) {
	s.writes.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written == nil {
		s.written = map[[2]string]bool{}
	}
	s.written[[2]string{space, name}] = true
}

func (s *spiedStore) Get(ctx context.Context, space string, names ...string) ([][]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, space, names...)
}

func (s *spiedStore) Put(ctx context.Context, space, name string, value []byte, ttl time.Duration) error {
	s.note(space, name)
	return s.Store.Put(ctx, space, name, value, ttl)
}

func (s *spiedStore) Swap(ctx context.Context, space, name string, old, next []byte, ttl time.Duration) (bool, error) {
	if s.down.Load() {
		return false, store.ErrUnavailable
	}
	s.note(space, name)
	swapped, err := s.Store.Swap(ctx, space, name, old, next, ttl)
	if s.loseReply.Swap(false) {
		return false, store.ErrUnavailable
	}
	return swapped, err
}

func (s *spiedStore) Touch(ctx context.Context, space string, ttl time.Duration, names ...string) error {
	s.writes.Add(1)
	s.mu.Lock()
	s.touched = names
	s.mu.Unlock()
	return s.Store.Touch(ctx, space, ttl, names...)
}

// left returns the names of the records that were written and still exist.
func (s *spiedStore) left(ctx context.Context) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at := range s.written {
		if must(s.Store.Get(ctx, at[0], at[1]))[0] != nil {
			names = append(names, at[1])
		}
	}
	return names
}

type spiedBlobs struct {
	blob.Store
	reads atomic.Int64
}

func (b *spiedBlobs) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	b.reads.Add(1)
	return b.Store.Get(ctx, name)
}

// A client holds what a plain chat app does: the visible messages.
type client struct {
	w *world
	Request
}

func (w *world) client() client {
	return client{w, Request{Caller: Caller{Key: "k"}, Model: "m", HistoryTokens: 24000, Uploads: true}}
}

func (c client) with(messages ...chat.Message) client {
	c.Messages = slices.Concat(c.Messages, messages)
	return c
}

// A request plays the loop's part.
type request struct {
	*Turn
	client client
}

func (c client) ask(s *Sessions, text string) request { return c.with(chat.User(text)).send(s) }

func (c client) send(s *Sessions) request {
	turn := must(s.Begin(c.w.Context(), c.Request))
	c.w.Cleanup(func() { turn.Close("") })
	return request{turn, c}
}

// turn runs one command and answers with the question, so answers differ as questions do.
func (c client) turn(s *Sessions, text, script string) (next client, id string) {
	r := c.ask(s, text)
	r.bash(script)
	return r.answer("re:" + text), r.ID()
}

func calling(names ...string) chat.Message {
	var calls []chat.Call
	for _, name := range names {
		calls = append(calls, chat.Call{ID: name, Name: name, Arguments: "{}"})
	}
	return chat.Assistant("").WithCalls(calls)
}

func roundOf(call, result string) history.Round {
	return history.Round{Upstream: "u", Model: "m", Messages: []chat.Message{calling(call), chat.ToolResult(call, result)}}
}

// call is a round that needs no sandbox.
func (r request) call(result string) request {
	r.CountCall()
	check(r.SaveRound(r.ctx, roundOf("tool", result)))
	return r
}

func (r request) run(script string) string {
	r.client.w.Helper()
	// Scripts remove files, so first see that the host's are out of reach.
	guarded := fmt.Sprintf("if test -e %q; then exit 9; fi\n%s", r.client.w.TempDir(), script)
	out := must(must(r.Sandbox(r.ctx)).Run(r.ctx, sandbox.Command{Script: guarded, Timeout: time.Minute}))
	if out.ExitStatus != 0 {
		r.client.w.Fatalf("%s: %+v", script, out)
	}
	return strings.Join(strings.Fields(out.Text), " ")
}

func (r request) bash(script string) string {
	r.client.w.Helper()
	out := r.run(script)
	must(r.Checkpoint(r.ctx))
	r.call(out)
	return out
}

func (r request) answer(text string) client { return r.finish(chat.Assistant(text), nil) }

func (r request) finish(answer chat.Message, open *history.Open) client {
	check(r.Finish(r.ctx, answer, open))
	r.Close("")
	return r.client.with(answer)
}

var sameModel = history.View{Upstream: "u", Model: "m", Tools: true}

// sketch writes a history as texts, with calls as (name) and hidden results as [text].
func sketch(items []history.Item) string {
	var words []string
	for _, item := range items {
		word := item.Text()
		for _, call := range item.Calls() {
			word += "(" + call.Name + ")"
		}
		if item.Hidden && item.Role == "tool" {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (r request) wantHistory(want string) {
	r.client.w.Helper()
	same(r.client.w, "history", sketch(r.Thread().Splice(sameModel)), want)
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func has(t testing.TB, text, part string, want bool) {
	t.Helper()
	if strings.Contains(text, part) != want {
		t.Errorf("%q is in %.600q: %t, want %t", part, text, !want, want)
	}
}
