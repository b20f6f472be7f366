package run

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/budgets"
	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/prices"
	"toolgate/internal/retry"
	"toolgate/internal/secret"
	"toolgate/internal/session"
	"toolgate/internal/store"
	"toolgate/internal/tool"
	"toolgate/internal/upstream"
	"toolgate/sandbox"
	"toolgate/toolexec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A world is what replicas share: real stores, a scripted model, and one tool
// whose side effect is a mark. It runs in simulated time, with no server.
type world struct {
	*testing.T
	store  store.Store
	blobs  blob.Store
	ledger *budgets.Ledger
	key    *config.Key

	think, work time.Duration // how long the model and the tool take
	padding     int           // bytes that each call's arguments and result have more

	mu      sync.Mutex
	marks   map[string]int // how often each call was started
	asked   int            // replies that were paid for
	refuse  func(round int) error
	clients sync.WaitGroup
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		money := must(store.OpenSQLite(filepath.Join(dir, "ledger")))
		w := &world{
			T: t, think: time.Second, work: 10 * time.Second, marks: map[string]int{},
			store:  store.NewSQLite(must(store.OpenSQLite(filepath.Join(dir, "records")))),
			blobs:  must(blob.Open(t.Context(), "", dir)),
			ledger: must(budgets.NewSQLite(money)),
			key:    &config.Key{Name: "k", Profile: config.DefaultProfile()},
		}
		w.key.Profile.Tools = []string{"*"}
		t.Cleanup(func() {
			w.clients.Wait()
			_, _, _ = w.ledger.Close(), money.Close(), w.store.Close()
		})
		test(w)
	})
}

// started lists the calls that were started, one that was twice twice.
func (w *world) started() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var all []string
	for _, mark := range slices.Sorted(maps.Keys(w.marks)) {
		all = append(all, slices.Repeat([]string{mark}, w.marks[mark])...)
	}
	return strings.Join(all, " ")
}

func (w *world) paid() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.asked
}

func (w *world) refuseRound(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refuse = func(round int) error {
		if round == n {
			return &chat.Error{Status: 502, Code: "upstream_error", Message: "down"}
		}
		return nil
	}
}

func (*world) Route(string) (string, bool)                { return "u", true }
func (*world) Window(context.Context, string, string) int { return 0 }

// Complete plays the prompt "JOB ROUNDS CALLS". In the end it answers with all results.
func (w *world) Complete(ctx context.Context, call upstream.Call) (upstream.Result, error) {
	var job string
	var rounds, calls, round int
	var results []string
	for _, m := range call.Request.Messages {
		switch m.Role {
		case "user":
			_, _ = fmt.Sscan(m.Text(), &job, &rounds, &calls)
			round, results = 0, nil
		case "assistant":
			round++
		case "tool":
			results = append(results, gist(m.Text()))
		}
	}
	reply := &chat.Reply{Usage: chat.Usage{Input: 10, Output: 1}}
	if round >= rounds || call.Request.ToolChoice.Mode == "none" {
		reply.Text = strings.TrimSpace(job + " " + strings.Join(results, " "))
	}
	for i := 0; reply.Text == "" && i < calls; i++ {
		mark := fmt.Sprintf("%s%d.%d", job, round, i)
		reply.Calls = append(reply.Calls, chat.Call{ID: mark, Name: "mark", Arguments: fmt.Sprintf(`{"mark":%q%*s}`, mark, w.padding, "")})
	}
	reply.Message = chat.Assistant(reply.Text).WithCalls(reply.Calls)

	if _, err := call.Meter.Hold(ctx, upstream.Attempt{Upstream: "u", Model: "m", Request: call.Request}); err != nil {
		return upstream.Result{}, err
	}
	err := retry.Sleep(ctx, w.think)
	w.mu.Lock()
	if err == nil && w.refuse != nil {
		err = w.refuse(round)
	}
	if err == nil {
		w.asked++
	}
	w.mu.Unlock()
	outcome := upstream.Outcome{Upstream: "u", Model: "m", Refused: err != nil, Err: err}
	if err == nil {
		outcome.Usage = reply.Usage
	}
	call.Meter.Settle(context.WithoutCancel(ctx), outcome)
	if err == nil && call.OnDelta != nil && reply.Text != "" {
		err = call.OnDelta(&chat.Delta{Content: reply.Text})
	}
	return upstream.Result{Reply: reply, Upstream: "u", Model: "m"}, err
}

// gist is a result's mark, or "?" for a call that may have run.
func gist(result string) string {
	if strings.Contains(result, "may have run") {
		return "?"
	}
	return strings.Fields(toolexec.Undelimited(result))[0]
}

// A replica reaches the world's stores through a link that can fail.
type replica struct {
	*Runner
	w    *world
	link *link
	dead atomic.Bool
}

func (w *world) replica() *replica {
	r := &replica{w: w, link: &link{}}
	records, blobs := linkedStore{w.store, r.link}, linkedBlobs{w.blobs, r.link}
	sessions := must(session.New(w.Context(), session.Options{Store: records, Blobs: blobs, Pool: new(sandbox.Pool), TTL: 48 * time.Hour, Quota: 1 << 20}))
	orders := must(control.New(w.Context(), records))
	r.Runner = NewRunner(Options{
		Store: records, Blobs: blobs, Control: orders, Ledger: w.ledger, Prices: prices.New(records, config.Default()), Sessions: sessions,
		Tools:  must(toolexec.NewCatalogue([]tool.Tool{r.markTool()})),
		Masker: secret.NewMasker(nil), Events: event.Sinks{}, Log: slog.New(slog.DiscardHandler),
		Explain: func(err error) *chat.Error { return &chat.Error{Message: err.Error()} },
		Revive: func(_ context.Context, _ string, from Background, req *Request) (Client, error) {
			*req = *w.request(string(from.Data), streamed)
			return &listener{}, nil
		},
	})
	r.Watch()
	w.Cleanup(func() {
		r.Close()
		w.clients.Wait()
		orders.Close()
		_ = sessions.Close()
	})
	return r
}

func (r *replica) markTool() tool.Tool {
	run := func(ctx context.Context, env *tool.Env, args struct{ Mark string }) (tool.Result, error) {
		if !r.dead.Load() {
			r.w.mu.Lock()
			r.w.marks[args.Mark]++
			r.w.mu.Unlock()
		}
		env.Session.SetNote("marks", env.Session.Note("marks")+args.Mark)
		return tool.Result{Text: args.Mark + strings.Repeat(" ", r.w.padding)}, retry.Sleep(ctx, r.w.work)
	}
	return tool.Tool{Name: "mark", Toolset: "marks", Parameters: `{"type":"object","properties":{"mark":{"type":"string"}}}`, Run: tool.Typed(run)}
}

// crash leaves the replica no way to write anything more, or to answer.
func (r *replica) crash() {
	r.dead.Store(true)
	r.link.down.Store(true)
	r.cancel(ErrShuttingDown)
}

type link struct {
	down  atomic.Bool
	calls atomic.Int64
	// fault, if set, says whether a call fails, and whether it does so after it took effect.
	fault atomic.Pointer[func() (fails, lostReply bool)]
}

func (l *link) do(call func() error) error {
	l.calls.Add(1)
	fails, lostReply := l.down.Load(), false
	if fault := l.fault.Load(); !fails && fault != nil {
		fails, lostReply = (*fault)()
	}
	if !fails {
		return call()
	}
	if lostReply {
		_ = call()
	}
	return store.ErrUnavailable
}

type linkedStore struct {
	store.Store
	link *link
}

func (s linkedStore) Get(ctx context.Context, space string, names ...string) (values [][]byte, err error) {
	if space == "" && !s.link.down.Load() { // the poll for orders
		return s.Store.Get(ctx, space, names...)
	}
	err = s.link.do(func() (err error) { values, err = s.Store.Get(ctx, space, names...); return err })
	return values, err
}

func (s linkedStore) Swap(ctx context.Context, space, name string, old, next []byte, ttl time.Duration) (swapped bool, err error) {
	err = s.link.do(func() (err error) { swapped, err = s.Store.Swap(ctx, space, name, old, next, ttl); return err })
	return swapped && err == nil, err
}

func (s linkedStore) Put(ctx context.Context, space, name string, value []byte, ttl time.Duration) error {
	return s.link.do(func() error { return s.Store.Put(ctx, space, name, value, ttl) })
}

func (s linkedStore) Index(ctx context.Context, space, index, member string, score int64) error {
	return s.link.do(func() error { return s.Store.Index(ctx, space, index, member, score) })
}

type linkedBlobs struct {
	blob.Store
	link *link
}

func (b linkedBlobs) Put(ctx context.Context, name string, r io.Reader, size int64) error {
	return b.link.do(func() error { return b.Store.Put(ctx, name, r, size) })
}

type plainVoice struct{}

func (plainVoice) Postscript(*Report) []string       { return nil }
func (plainVoice) Tell(stop *Stop, _ *Report) string { return "stopped:" + stop.Reason + stop.Code }
func (plainVoice) Hides(string) bool                 { return false }
func (plainVoice) Consent(m chat.Message) Consent    { return Consent{Verb: Verb(m.Text())} }

type option func(*Request)

func marked(r *Request)   { r.Retry = true }
func streamed(r *Request) { r.Chat.Set("stream", []byte("true")) }
func once(r *Request)     { r.Once = "once" }
func named(r *Request)    { r.Session = "name" }

func (w *world) request(prompt string, options ...option) *Request {
	body := fmt.Appendf(nil, `{"model":"m","messages":[{"role":"user","content":%q}]}`, prompt)
	req := &Request{
		Caller: Caller{Key: w.key, Router: w, Upstream: upstream.Caller{CallerToken: "callers-token"}},
		Chat:   must(chat.Parse(body)), Body: body, Voice: plainVoice{},
	}
	for _, option := range options {
		option(req)
	}
	return req
}

// A listener is a client. Its fields may be read once done is closed, or after synctest.Wait.
type listener struct {
	gone  func() bool
	leave func()
	done  chan struct{}

	id     string
	events []string
	answer *Ended
	err    error
}

func (l *listener) Send(e Event) error {
	if l.gone != nil && l.gone() {
		return ErrClientGone
	}
	switch e := e.(type) {
	case *Started:
		l.id = e.ID
	case *Delta:
		l.events = append(l.events, "text")
	case *CallStarted:
		l.events = append(l.events, "+"+e.ID)
	case *CallEnded:
		l.events = append(l.events, "-"+gist(e.Output))
	case *Restarted:
		l.events = append(l.events, "restart")
	case *Failed:
		l.events = append(l.events, "failed:"+e.Error.Message)
	case *Ended:
		l.answer = new(*e)
	}
	return nil
}

// send begins a request, as a front would.
func (r *replica) send(req *Request) *listener {
	connection, leave := context.WithCancel(context.Background())
	l := &listener{leave: leave, done: make(chan struct{}), gone: func() bool { return connection.Err() != nil || r.dead.Load() }}
	stop := context.AfterFunc(r.ctx, leave)
	r.w.clients.Go(func() {
		defer close(l.done)
		defer stop()
		run := r.New(req, l)
		l.err = run.Do(connection)
		run.Close(l.err == nil)
	})
	return l
}

func (r *replica) ask(prompt string, options ...option) *listener {
	return r.send(r.w.request(prompt, options...))
}

// text waits for the answer's text, or else the error's.
func (l *listener) text() string {
	<-l.done
	if l.answer == nil {
		return "error: " + fmt.Sprint(l.err)
	}
	return l.answer.Answer.Text
}

func (l *listener) leaveAfter(d time.Duration) *listener {
	time.Sleep(d)
	l.leave()
	synctest.Wait()
	return l
}
