package budgets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/testenv"
)

func TestRedisGoesDownAndComesBack(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	w := newWorld(t, func() book { return newRedisBook(dial(t, server.Addr)) })
	w.start()
	defer w.Close()
	a := w.account(usd(1000, Day))
	running := w.hold(a, small)

	server.Stop()
	running.Settle(t.Context(), typical)
	if _, err := w.Begin(a).Reserve(t.Context(), small); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Reserve gave %v, want %v", err, ErrUnavailable)
	}
	w.hold(w.account(), small).Settle(t.Context(), typical)

	server.Start()
	testenv.Eventually(t, "the settle to be written", func() bool {
		balances, err := w.Balances(t.Context(), a)
		return err == nil && balances[0].Held == 0
	})
	w.expect(a, 150, 0)
	w.expectReport(Spend{Day: "2027-03-31", Model: "cheap", Calls: 2, Input: 100, Output: 100, Cost: 300})
}

func TestASilentRedisIsGivenUpOn(t *testing.T) {
	t.Parallel()
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	w := newWorld(t, func() book { return newRedisBook(dial(t, silent.Addr().String())) })
	w.timeout = 10 * time.Millisecond
	if _, err := w.Begin(w.account(usd(1000, Day))).Reserve(t.Context(), small); !errors.Is(err, ErrUnavailable) {
		t.Errorf("Reserve gave %v, want %v", err, ErrUnavailable)
	}
}

func TestRedisMayForgetTheScripts(t *testing.T) {
	client := dial(t, testenv.Redis(t).Addr)
	w := newWorld(t, func() book { return newRedisBook(client) })
	a := w.account(usd(1000, Day))
	for range 2 {
		w.hold(a, small).Settle(t.Context(), typical)
		must(client.ScriptFlush(t.Context()).Result())
	}
	w.expect(a, 300, 0)
}

func TestRedisHoldsOnceWhenAScriptIsSentTwice(t *testing.T) {
	w := newWorld(t, backends["redis"](t))
	a := w.account(usd(300, Day))
	hold := w.hold(a, small)
	if again := must(w.book.open(t.Context(), w.now(), hold.shares[0].leases())); !again.ok {
		t.Error("the repeat was refused")
	}
	w.expect(a, 0, 300)
}

func TestRedisKeepsForEverOnlyWhatNeverResets(t *testing.T) {
	client := dial(t, testenv.Redis(t).Addr)
	w := newWorld(t, func() book { return newRedisBook(client) })
	a := w.account(usd(1000, Total), Limit{Unit: Tokens, Per: Minute, Amount: 1000, EachUser: true})
	w.hold(a, small).Settle(t.Context(), typical)
	w.hold(a, small)
	w.pass(time.Minute)
	w.expect(a, 450, 0, 0, 0)
	for _, name := range must(client.Keys(t.Context(), "*").Result()) {
		lasting := name == redisFormat || strings.HasSuffix(name, "usd:total")
		if ttl := must(client.TTL(t.Context(), name).Result()); lasting != (ttl < 0) {
			t.Errorf("%s lives for %v", name, ttl)
		}
	}
}

func TestSQLiteForgetsClosedWindows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.db")
	w := newWorld(t, func() book { return must(openSQLiteBook(openDB(t, path))) })
	a := w.account(usd(1000, Total), usd(1000, Minute))
	for range 3 {
		w.hold(a, small).Settle(t.Context(), typical)
		w.pass(2 * time.Hour)
	}
	var counters int
	if err := openDB(t, path).QueryRow(`SELECT count(*) FROM ledger_counters`).Scan(&counters); err != nil || counters != 2 {
		t.Errorf("there are %d counters (%v), want 2", counters, err)
	}
	w.expect(a, 450, 0, 0, 0)
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		db := openDB(t, filepath.Join(t.TempDir(), "ledger.db"))
		must(db.Exec(`PRAGMA user_version = 2`))
		_, err := NewSQLite(db)
		(&world{T: t}).mentions(err, "format 2", "upgrade")
	})
	t.Run("redis", func(t *testing.T) {
		client := dial(t, testenv.Redis(t).Addr)
		must(client.Set(t.Context(), redisFormat, 2, 0).Result())
		w := newWorld(t, func() book { return newRedisBook(client) })
		_, err := w.Begin(w.account(usd(1000, Day))).Reserve(t.Context(), small)
		w.mentions(err, "format 2", "upgrade")
	})
}

// BenchmarkHoldAndSettle is what budgets add to a request. A crowded ledger has
// 10,000 keys, and 5,000 open holds on the key that is measured.
func BenchmarkHoldAndSettle(b *testing.B) {
	limits := []Limit{usd(1<<60, Day), {Unit: Requests, Per: Minute, Amount: 1 << 60}}
	reserve := func(l *Ledger, a Account) *Hold { return must(l.Begin(a).Reserve(b.Context(), small)) }
	for _, name := range []string{"sqlite", "redis"} {
		l := newLedger(backends[name](b)())
		measure := func(variant string, limits []Limit) {
			b.Run(name+"/"+variant, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					reserve(l, Account{Key: "measured", Limits: limits}).Settle(b.Context(), typical)
				}
			})
		}
		measure("no-limits", nil)
		measure("empty", limits)
		for i := range 10_000 {
			reserve(l, Account{Key: fmt.Sprint("key", i), Limits: limits}).Settle(b.Context(), typical)
			if i%2 == 0 {
				reserve(l, Account{Key: "measured", Limits: limits})
			}
		}
		measure("crowded", limits)
		if err := l.Close(); err != nil {
			b.Fatal(err)
		}
	}
}

// A countingHook counts what a client sends.
type countingHook struct{ commands *atomic.Int64 }

func (countingHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h countingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		h.commands.Add(1)
		return next(ctx, cmd)
	}
}

func (h countingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		h.commands.Add(int64(len(cmds)))
		return next(ctx, cmds)
	}
}

func TestACallTakesTwoCommandsForEachLevelThatHasLimits(t *testing.T) {
	client, commands := dial(t, testenv.Redis(t).Addr), new(atomic.Int64)
	client.AddHook(countingHook{commands})
	w := newWorld(t, func() book { return newRedisBook(client) })
	w.archive = new(memoryArchive)
	day := usd(9000, Day)
	for want, a := range map[int64]Account{0: w.account(), 2: w.account(day), 6: w.member(day, day, day)} {
		w.spend(a, 1) // loads the scripts, and lists the key
		commands.Store(0)
		w.spend(a, 1)
		if got := commands.Load(); got != want {
			t.Errorf("%d commands for %+v, want %d", got, a, want)
		}
	}
}
