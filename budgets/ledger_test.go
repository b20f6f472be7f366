package budgets

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite"

	"toolgate/internal/testenv"
)

// A backend makes a store, and returns a way to connect to it as one more process.
type backend func(t testing.TB) (connect func() book)

var backends = map[string]backend{
	"sqlite": func(t testing.TB) func() book {
		path := filepath.Join(t.TempDir(), "ledger.db")
		return func() book { return must(openSQLiteBook(openDB(t, path))) }
	},
	"redis": func(t testing.TB) func() book {
		server := testenv.Redis(t)
		return func() book { return newRedisBook(dial(t, server.Addr)) }
	},
	// One node that owns every slot still refuses a script whose keys span slots.
	"cluster": func(t testing.TB) func() book {
		_, busPort, _ := strings.Cut(testenv.FreeAddr(t), ":")
		server := testenv.Redis(t, "--cluster-enabled", "yes", "--cluster-port", busPort)
		node, ctx := dial(t, server.Addr), context.Background()
		must(node.ClusterAddSlotsRange(ctx, 0, 16383).Result())
		testenv.Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
		return func() book {
			// A lone node does not know its own address, so the client is told it.
			slots := []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: server.Addr}}}}
			client := redis.NewClusterClient(&redis.ClusterOptions{
				ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) { return slots, nil },
				ReadTimeout:  time.Minute,
			})
			t.Cleanup(func() { client.Close() })
			return newRedisBook(client)
		}
	},
}

func openDB(t testing.TB, path string) *sql.DB {
	db := must(sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"))
	t.Cleanup(func() { db.Close() })
	return db
}

func dial(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true, MaxRetries: -1, DialerRetries: 1, ReadTimeout: time.Minute})
	t.Cleanup(func() { client.Close() })
	return client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world is one key on a store, with a clock that the test moves.
type world struct {
	*testing.T
	*Ledger
	connect func() book
	clock   *atomic.Int64
	key     string
}

// start is a Wednesday.
var start = time.Date(2027, time.March, 31, 12, 0, 0, 0, time.UTC)

func newWorld(t *testing.T, connect func() book) *world {
	w := &world{T: t, connect: connect, clock: new(atomic.Int64), key: t.Name() + " {odd}:"}
	w.clock.Store(start.UnixNano())
	w.Ledger = w.process()
	return w
}

// process is a further ledger on the store. It does no background work, and so
// is as good as dead unless the test renews its leases.
func (w *world) process() *Ledger {
	l := newLedger(w.connect())
	l.now = func() time.Time { return time.Unix(0, w.clock.Load()) }
	l.patience, l.timeout = 0, time.Minute
	w.Cleanup(func() { l.book.close() })
	return l
}

func (w *world) pass(d time.Duration) { w.clock.Add(int64(d)) }

func (w *world) account(limits ...Limit) Account { return Account{Key: w.key, Limits: limits} }

// cheap costs one unit of Money for an input token, and two for an output token.
var cheap = Model{Name: "cheap", Priced: true, Price: Price{Input: 1e6, CachedInput: 1e6, Output: 2e6}}

// small holds 300 and uses 200 tokens at worst, and typical then costs 150.
var (
	small   = Call{Model: cheap, Input: 100, MaxOutput: 100}
	typical = Usage{Input: 50, Output: 50}
)

func usd(amount int64, per Window) Limit { return Limit{Unit: USD, Per: per, Amount: amount} }

func (w *world) hold(a Account, call Call) *Hold {
	w.Helper()
	hold, err := w.Begin(a).Reserve(w.Context(), call)
	if err != nil {
		w.Fatal(err)
	}
	return hold
}

func refused[E error](w *world, a Account, call Call) E {
	w.Helper()
	_, err := w.Begin(a).Reserve(w.Context(), call)
	typed, ok := errors.AsType[E](err)
	if !ok {
		w.Fatalf("Reserve gave %v, want a %T", err, typed)
	}
	return typed
}

// expect takes what is spent and what is held, for each limit in turn.
func (w *world) expect(a Account, want ...int64) {
	w.Helper()
	if got := flatten(must(w.Balances(w.Context(), a))); !slices.Equal(got, want) {
		w.Errorf("spent and held are %v, want %v", got, want)
	}
}

func flatten(balances []Balance) (amounts []int64) {
	for _, b := range balances {
		amounts = append(amounts, b.Spent, b.Held)
	}
	return amounts
}

func (w *world) expectReport(want ...Spend) {
	w.Helper()
	got := must(w.Report(w.Context(), start, w.now()))
	got = slices.DeleteFunc(got, func(s Spend) bool { return s.Key != w.key })
	for i := range want {
		want[i].Key = w.key
	}
	if !slices.Equal(got, want) {
		w.Errorf("the report is\n%+v, want\n%+v", got, want)
	}
}

func (w *world) mentions(err error, phrases ...string) {
	w.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			w.Errorf("the error %q does not say %q", err, phrase)
		}
	}
}

func TestLedger(t *testing.T) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connect := open(t)
			for _, tests := range []map[string]func(*world){contract, teamContract, rowContract} {
				for name, test := range tests {
					t.Run(name, func(t *testing.T) { test(newWorld(t, connect)) })
				}
			}
		})
	}
}

var contract = map[string]func(w *world){
	"a settle replaces the hold, once": func(w *world) {
		a := w.account(usd(1000, Day), Limit{Unit: Tokens, Per: Month, Amount: 1000}, Limit{Unit: Requests, Per: Minute, Amount: 5})
		request := w.Begin(a)
		hold := must(request.Reserve(w.Context(), small))
		w.expect(a, 0, 300, 0, 200, 0, 1)
		for range 2 {
			if cost := hold.Settle(w.Context(), typical); cost != 150 {
				w.Errorf("the cost is %d, want 150", cost)
			}
			request.End()
		}
		w.expect(a, 150, 0, 100, 0, 1, 0)
		if got, want := request.Balances(), must(w.Balances(w.Context(), a)); !slices.Equal(got, want) {
			w.Errorf("the request saw %v, want %v", got, want)
		}
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 1, Input: 50, Output: 50, Cost: 150})
	},

	"a refused call costs only its request": func(w *world) {
		a := w.account(usd(1000, Day), Limit{Unit: Requests, Per: Day, Amount: 5})
		w.hold(a, small).Release(w.Context())
		w.expect(a, 0, 0, 1, 0)
		w.expectReport()
	},

	"a departed client and a forgotten hold are charged": func(w *world) {
		a := w.account(usd(1000, Day))
		ctx, leave := context.WithCancel(w.Context())
		request := w.Begin(a)
		hold := must(request.Reserve(ctx, small))
		must(request.Reserve(ctx, small))
		leave()
		hold.Settle(ctx, Usage{Input: 10, Output: 5000, Estimated: true})
		request.End()
		w.expect(a, 210+300, 0)
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 2, Input: 110, Output: 200, Cost: 510, Estimated: 510})
	},

	"a hold takes from all limits or from none": func(w *world) {
		a := w.account(usd(1000, Day), Limit{Unit: Tokens, Per: Day, Amount: 110}, Limit{Unit: Requests, Per: Day, Amount: 5})
		w.mentions(refused[*ExhaustedError](w, a, small), "110 tokens per day", "116 tokens", "2027-04-01T00:00:00Z")
		w.expect(a, 0, 0, 0, 0, 0, 0)
	},

	"the cap is lowered to what is unspent, for all choices together": func(w *world) {
		hold := w.hold(w.account(usd(261, Day)), Call{Model: cheap, Input: 100, MaxOutput: 100, N: 4})
		if hold.MaxOutput != 20 {
			w.Errorf("the cap is %d, want 20", hold.MaxOutput)
		}
	},

	"sixteen tokens are the least that is worth a call": func(w *world) {
		w.mentions(refused[*ExhaustedError](w, w.account(usd(131, Day)), small), "must set aside $0.000000132")
		w.hold(w.account(usd(132, Day)), small)
	},

	"a long prompt is told that a shorter may fit": func(w *world) {
		w.mentions(refused[*ExhaustedError](w, w.account(usd(5000, Day)), Call{Model: cheap, Input: 9000}), "shorter prompt")
	},

	"other holds mean waiting, not a lower cap": func(w *world) {
		a := w.account(usd(500, Day))
		first := w.hold(a, small)
		w.mentions(refused[*RateLimitError](w, a, small), "held by calls in flight")

		waiter, asked := w.process(), make(chan struct{}, 1)
		waiter.patience, waiter.book = time.Hour, watchedBook{waiter.book, asked}
		granted := make(chan *Hold)
		go func() { granted <- must(waiter.Begin(a).Reserve(w.Context(), small)) }()
		<-asked
		first.Settle(w.Context(), typical)
		if hold := <-granted; hold.MaxOutput != 100 {
			w.Errorf("the cap is %d, want 100", hold.MaxOutput)
		}
	},

	"waiting ends with the context's cause": func(w *world) {
		a := w.account(usd(500, Day))
		w.hold(a, small)
		asked, aborted := make(chan struct{}, 1), errors.New("aborted")
		w.patience, w.book = time.Hour, watchedBook{w.book, asked}
		ctx, abort := context.WithCancelCause(w.Context())
		go func() { <-asked; abort(aborted) }()
		if _, err := w.Begin(a).Reserve(ctx, small); !errors.Is(err, aborted) {
			w.Errorf("Reserve gave %v, want %v", err, aborted)
		}
	},

	"a free model passes a budget that is overspent": func(w *world) {
		a := w.account(usd(300, Total))
		w.hold(a, small).Settle(w.Context(), Usage{Input: 9000})
		w.mentions(refused[*ExhaustedError](w, a, small), "never resets")
		w.hold(a, Call{Model: Model{Name: "local", Priced: true}, Input: 100})
	},

	"an unpriced model is refused only under usd": func(w *world) {
		call := Call{Model: Model{Name: "mystery"}, Input: 1}
		w.mentions(refused[*NotPricedError](w, w.account(usd(300, Day)), call), `- name: "mystery"`, "output_usd_per_mtok")
		w.hold(w.account(Limit{Unit: Tokens, Per: Day, Amount: 300}), call)
	},

	"a request counts once, however many rounds it has": func(w *world) {
		a := w.account(Limit{Unit: Requests, Per: Minute, Amount: 1})
		request := w.Begin(a)
		for range 3 {
			hold := must(request.Reserve(w.Context(), small))
			if hold.Settle(w.Context(), typical); hold.MaxOutput != 0 {
				w.Errorf("the cap is %d, want none", hold.MaxOutput)
			}
		}
		w.pass(17500 * time.Millisecond)
		if err := refused[*RateLimitError](w, a, small); err.RetryAfter != 43*time.Second {
			w.Errorf("retry after %s, want 43s", err.RetryAfter)
		}
		w.pass(43 * time.Second)
		w.hold(a, small)
	},

	"requests that never reset are exhausted": func(w *world) {
		a := w.account(Limit{Unit: Requests, Per: Total, Amount: 1})
		w.hold(a, small)
		w.mentions(refused[*ExhaustedError](w, a, small), "never resets")
	},

	"each user has a budget within the key's": func(w *world) {
		a := w.account(usd(1100, Day), Limit{Unit: USD, Per: Day, Amount: 300, EachUser: true})
		for _, a.User = range []string{"ann", "bob", ""} {
			w.hold(a, small).Settle(w.Context(), Usage{Input: 100, Output: 100})
			w.mentions(refused[*ExhaustedError](w, a, small), "for each user")
		}
		a.User = "cy"
		w.hold(a, small)
		w.expect(a, 900, 200, 0, 200)
	},

	"many accounts are read at once": func(w *world) {
		a, b := w.account(usd(1000, Day)), Account{Key: w.key + "b", Limits: []Limit{usd(1000, Day), usd(1000, Total)}}
		w.hold(a, small).Settle(w.Context(), typical)
		w.hold(b, small)
		all := must(w.AllBalances(w.Context(), []Account{a, {Key: "unlimited"}, b}))
		if got := flatten(slices.Concat(all...)); len(all[1]) > 0 || !slices.Equal(got, []int64{150, 0, 0, 300, 0, 300}) {
			w.Errorf("the balances are %v", all)
		}
	},

	"limits that differ only in amount count a call once": func(w *world) {
		a := w.account(usd(9000, Day), usd(300, Day))
		w.hold(a, small).Settle(w.Context(), Usage{Input: 100, Output: 100})
		w.expect(a, 300, 0, 300, 0)
		w.mentions(refused[*ExhaustedError](w, a, small), "$0.0000003 per day")
	},

	"a call belongs to the window in which it began": func(w *world) {
		a := w.account(usd(300, Day), usd(300, Month), usd(1000, Week), usd(1000, Total))
		w.pass(12*time.Hour - time.Second)
		running := w.hold(a, small)
		w.pass(time.Second)
		w.expect(a, 0, 0, 0, 0, 0, 300, 0, 300)
		next := w.hold(a, small)
		running.Settle(w.Context(), typical)
		w.expect(a, 0, 300, 0, 300, 150, 300, 150, 300)
		next.Settle(w.Context(), Usage{Input: 1})
		w.expectReport(
			Spend{Day: "2027-03-31", Model: "cheap", Calls: 1, Input: 50, Output: 50, Cost: 150},
			Spend{Day: "2027-04-01", Model: "cheap", Calls: 1, Input: 1, Cost: 1})
	},

	"concurrent requests are counted across processes": func(w *world) {
		a := Account{Key: w.key, Concurrent: 1}
		elsewhere := w.process().Begin(a)
		for range 2 {
			must(elsewhere.Reserve(w.Context(), small)).Settle(w.Context(), typical)
			w.mentions(refused[*RateLimitError](w, a, small), "1 concurrent")
		}
		elsewhere.End()
		w.hold(a, small)
	},

	"a dead process is charged as held, and blocks nothing after a minute": func(w *world) {
		a := w.account(usd(1000, Day))
		a.Concurrent = 1
		late := must(w.process().Begin(a).Reserve(w.Context(), small))
		w.pass(time.Minute)
		w.hold(a, small).Release(w.Context())
		w.expect(a, 300, 0)
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 1, Input: 100, Output: 100, Cost: 300, Estimated: 300})

		late.Settle(w.Context(), typical)
		w.expect(a, 150, 0)
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 1, Input: 50, Output: 50, Cost: 150})
	},

	"the report finds a dead hold on a key that nobody uses again": func(w *world) {
		w.hold(w.account(usd(1000, Day)), small)
		w.pass(time.Minute)
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 1, Input: 100, Output: 100, Cost: 300, Estimated: 300})
	},

	"a renewed hold outlives any lease": func(w *world) {
		a := w.account(usd(1000, Total))
		w.hold(a, small)
		for range 5 {
			w.pass(3 * renewEvery)
			if err := w.renew(w.Context()); err != nil {
				w.Fatal(err)
			}
			w.expect(a, 0, 300)
		}
	},

	"amounts are exact where doubles are not": func(w *world) {
		const big = 1<<53 + 1
		a, call := w.account(usd(big+300, Total)), Call{Model: cheap, Input: 300, NoOutput: true}
		for left := int64(big); left > 0; left -= int64(maxCost) {
			w.hold(a, call).finish(outcome{used: quantity{cost: min(Money(left), maxCost)}})
		}
		w.expect(a, big, 0)
		w.mentions(refused[*ExhaustedError](w, a, Call{Model: cheap, Input: 301, NoOutput: true}), "$0.0000003 left")
		w.hold(a, call)
		w.expect(a, big, 300)
	},

	"a key without limits is reported, from every process": func(w *world) {
		other := w.process()
		for _, l := range []*Ledger{w.Ledger, other, other} {
			must(l.Begin(w.account()).Reserve(w.Context(), small)).Settle(w.Context(), typical)
			if err := l.flush(w.Context()); err != nil {
				w.Fatal(err)
			}
		}
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 3, Input: 150, Output: 150, Cost: 450})
	},

	"writes whose reply was lost are not counted twice": func(w *world) {
		a := w.account(usd(1000, Day))
		hold, free := w.hold(a, small), w.hold(w.account(), small)
		reliable := w.book
		w.book = deafBook{reliable}
		hold.Settle(w.Context(), typical)
		free.Settle(w.Context(), typical)
		if _, err := w.Begin(a).Reserve(w.Context(), small); !errors.Is(err, ErrUnavailable) {
			w.Errorf("Reserve gave %v, want %v", err, ErrUnavailable)
		}
		if err := w.flush(w.Context()); !errors.Is(err, ErrUnavailable) || w.Backlog() != 2 {
			w.Errorf("flush gave %v and left %d settles, want a failure and 2", err, w.Backlog())
		}
		w.book = reliable
		if err := w.Close(); err != nil {
			w.Fatal(err)
		}
		w.Ledger = w.process()
		w.expect(a, 150, 0)
		w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 2, Input: 100, Output: 100, Cost: 300})
	},

	"a crowd over three processes spends the budget and no more": func(w *world) {
		a := w.account(usd(20*150, Day))
		var served atomic.Int64
		var crowd sync.WaitGroup
		for _, l := range []*Ledger{w.Ledger, w.process(), w.process()} {
			l.patience = time.Hour
			for range 20 {
				crowd.Go(func() {
					hold, err := l.Begin(a).Reserve(w.Context(), small)
					if err == nil {
						served.Add(int64(hold.Settle(w.Context(), Usage{Input: 50, Output: min(50, int64(hold.MaxOutput))})))
					} else if _, exhausted := errors.AsType[*ExhaustedError](err); !exhausted {
						w.Error(err)
					}
				})
			}
		}
		crowd.Wait()
		w.expect(a, served.Load(), 0)
		if spent := served.Load(); spent > 3000 || spent < 2700 {
			w.Errorf("%d of 3000 is spent", spent)
		}
	},

	"any order of holds, settles, repeats and expiries adds up": checkAgainstModel,
}

// A watchedBook tells when it has answered a request for a hold.
type watchedBook struct {
	book
	asked chan struct{}
}

func (b watchedBook) open(ctx context.Context, now time.Time, leases []*lease) (opened, error) {
	result, err := b.book.open(ctx, now, leases)
	select {
	case b.asked <- struct{}{}:
	default:
	}
	return result, err
}

// A deafBook writes, and loses the reply.
type deafBook struct{ book }

var errLost = doubtfulError{errors.New("the reply was lost")}

func (b deafBook) open(ctx context.Context, now time.Time, leases []*lease) (opened, error) {
	must(b.book.open(ctx, now, leases))
	return opened{}, errLost
}

func (b deafBook) move(ctx context.Context, now time.Time, m move) ([]counter, bool, error) {
	_, _, err := b.book.move(ctx, now, m)
	return nil, false, errors.Join(err, errLost)
}

func (b deafBook) putTallies(ctx context.Context, tallies []tally) error {
	return errors.Join(b.book.putTallies(ctx, tallies), errLost)
}
