package budgets

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

type memoryArchive struct{ files sync.Map }

func (a *memoryArchive) Put(_ context.Context, name string, data []byte) error {
	a.files.Store(name, data)
	return nil
}

func (a *memoryArchive) Get(_ context.Context, name string) (io.ReadCloser, error) {
	data, ok := a.files.Load(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(data.([]byte))), nil
}

func (a *memoryArchive) List(_ context.Context, prefix string) (names []string, _ error) {
	for name := range a.files.Range {
		if strings.HasPrefix(name.(string), prefix) {
			names = append(names, name.(string))
		}
	}
	return names, nil
}

func (a *memoryArchive) Delete(_ context.Context, name string) error {
	a.files.Delete(name)
	return nil
}

// mine selects the calls of the world's key, with further fields and their values.
func (w *world) mine(where ...string) Query {
	q := Query{From: start, To: w.now(), Where: map[string]string{"key": w.key}}
	for pair := range slices.Chunk(where, 2) {
		q.Where[pair[0]] = pair[1]
	}
	return q
}

func (w *world) rows(q Query) (rows []Row) {
	for row, err := range w.Rows(w.Context(), q, "") {
		rows = append(rows, must(row, err))
	}
	return rows
}

func (w *world) expectCosts(want ...Money) {
	w.Helper()
	var got []Money
	for _, row := range w.rows(w.mine()) {
		got = append(got, row.Cost)
	}
	if !slices.Equal(got, want) {
		w.Errorf("the rows cost %d, want %d", got, want)
	}
}

// expectSums takes "VALUE=COST" for each sum.
func (w *world) expectSums(q Query, field string, want ...string) {
	w.Helper()
	var got []string
	for _, sum := range must(w.SumBy(w.Context(), q, field)) {
		got = append(got, fmt.Sprintf("%s=%d", sum.Values[0], sum.Cost))
	}
	if !slices.Equal(got, want) {
		w.Errorf("the sums by %s are %q, want %q", field, got, want)
	}
}

func (w *world) spend(a Account, cost int64) {
	w.pass(time.Millisecond)
	w.hold(a, small).Settle(w.Context(), Usage{Input: cost})
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

var rowContract = map[string]func(w *world){
	"a row says whose a call was and what it used, with limits or without": func(w *world) {
		w.archive = new(memoryArchive)
		for _, limits := range [][]Limit{nil, {usd(1000, Day)}} {
			w.pass(time.Second)
			a := Account{Key: w.key, User: "ann:&=é", Limits: limits, Teams: []Team{{Name: "data"}, {Name: "acme"}}, Labels: map[string]string{"site": "a b"}}
			request := w.Begin(a)
			request.ID, request.Upstream = "req", "azure"
			must(request.Reserve(w.Context(), small)).Settle(w.Context(), Usage{Input: 50, CachedInput: 20, CacheWrite: 10, Output: 50})
			got := w.rows(w.mine("user", a.User, "team", "acme", "label.site", "a b", "upstream", "azure"))[0]
			want := Row{
				ID: got.ID, Time: w.now().UTC(), Request: "req", Key: w.key, Team: "data", User: a.User, Labels: a.Labels, Upstream: "azure", Model: "cheap",
				Input: 50, CachedInput: 20, CacheWrite: 10, Output: 50, Cost: 150,
			}
			if !reflect.DeepEqual(got, want) {
				w.Errorf("the row is\n%+v, want\n%+v", got, want)
			}
		}
	},

	"spend is summed and selected by user, team and label": func(w *world) {
		data, web := []Team{{Name: "data"}, {Name: "acme"}}, []Team{{Name: "web"}, {Name: "acme"}}
		w.spend(Account{Key: w.key, User: "ann", Teams: data, Labels: map[string]string{"site": "x"}}, 1)
		w.spend(Account{Key: w.key, User: "ann", Teams: web, Concurrent: 9}, 2)
		w.spend(Account{Key: w.key, User: "anna", Teams: web}, 4)
		w.spend(Account{Key: w.key}, 8)
		w.expectSums(w.mine(), "user", "=8", "ann=3", "anna=4")
		w.expectSums(w.mine("team", "acme"), "team", "data=1", "web=6")
		w.expectSums(w.mine("user", "ann"), "label.site", "=2", "x=1")
		w.expectSums(w.mine("user", ""), "model", "cheap=8")
	},

	"a call is unpriced unless the upstream says what it cost": func(w *world) {
		w.archive = new(memoryArchive)
		for _, cost := range []*float64{nil, new(0.0), new(0.5)} {
			w.hold(w.account(Limit{Unit: Requests, Per: Day, Amount: 9}), Call{Model: Model{Name: "mystery"}}).Settle(w.Context(), Usage{CostUSD: cost})
			w.pass(time.Second)
		}
		rows, sum := w.rows(w.mine()), must(w.SumBy(w.Context(), w.mine()))[0]
		if rows[0].Unpriced || rows[1].Unpriced || !rows[2].Unpriced || sum.Calls != 3 || sum.Unpriced != 1 {
			w.Errorf("the rows are %+v, and their sum %+v", rows, sum)
		}
	},

	"a late settle corrects a row that is archived already": func(w *world) {
		w.archive = new(memoryArchive)
		a := w.account(usd(1000, Day))
		made := w.hold(a, small)
		refusedUpstream := w.hold(a, small)
		w.pass(time.Minute)
		if rows := w.rows(w.mine()); len(rows) != 2 || !rows[0].Lapsed || !rows[0].Estimated {
			w.Errorf("the rows of dead holds are %+v", rows)
		}
		w.check(w.moveRows(w.Context(), dayOf(start), 1))
		w.expectCosts(300, 300)
		made.Settle(w.Context(), typical)
		refusedUpstream.Release(w.Context())
		w.expectCosts(150)
		w.check(w.moveRows(w.Context(), dayOf(start), 1))
		w.expectCosts(150)
	},

	"a move that was cut short loses and doubles no row, and pages go on where they ended": func(w *world) {
		w.archive = new(memoryArchive)
		a, reliable := w.account(usd(1000, Total)), w.book
		for cost := range int64(6) {
			w.spend(a, cost+1)
			if cost%2 == 0 {
				w.book = stickyBook{reliable}
				w.mentions(w.moveRows(w.Context(), dayOf(w.now()), 1), "stuck")
				w.book = reliable
			}
			w.pass(5 * time.Hour)
		}
		w.expectCosts(6, 5, 4, 3, 2, 1)
		var paged []Money
		for after := ""; len(paged) < 6; {
			for row, err := range w.Rows(w.Context(), w.mine(), after) {
				after, paged = must(row, err).Cursor(), append(paged, row.Cost)
				break
			}
		}
		if !slices.Equal(paged, []Money{6, 5, 4, 3, 2, 1}) {
			w.Errorf("pages of one row cost %d", paged)
		}
	},
}

// A stickyBook fails to drop rows.
type stickyBook struct{ book }

func (stickyBook) dropRows(context.Context, string, []*row) error { return errors.New("stuck") }

func TestOldDaysLeaveTheStoreAndThenTheArchive(t *testing.T) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, archive := newWorld(t, open(t)), new(memoryArchive)
			w.archive = archive
			w.spend(Account{Key: w.key, User: "ann", Concurrent: 9}, 1)
			w.spend(Account{Key: w.key, User: "bob"}, 2)
			w.check(w.flush(w.Context()))

			w.pass(closeAfter + 24*time.Hour)
			for _, l := range []*Ledger{w.Ledger, w.process()} {
				l.archive = archive
				w.check(l.tidy(w.Context()))
			}
			stored := sums{}
			w.check(w.book.report(w.Context(), []string{dayOf(start)}, stored.add))
			if rows := must(w.book.rows(w.Context(), dayOf(start), 9)); len(rows) != 0 || len(stored) != 1 {
				t.Errorf("the store still has %d rows and the sums %v", len(rows), stored)
			}
			w.expectSums(w.mine(), "user", "ann=1", "bob=2")
			w.expectSums(w.mine(), "model", "cheap=3")
			w.expectCosts(2, 1)

			w.pass(reportKeep)
			w.check(w.tidy(w.Context()))
			if left := must(archive.List(w.Context(), "")); len(left) > 0 {
				t.Errorf("the archive still has %q", left)
			}
		})
	}
}

func TestADamagedBatchIsAnErrorNotAShorterList(t *testing.T) {
	w := newWorld(t, backends["sqlite"](t))
	w.archive = new(memoryArchive)
	w.spend(w.account(usd(1000, Day)), 1)
	w.check(w.moveRows(w.Context(), dayOf(start), 1))
	name := must(w.archive.List(w.Context(), ""))[0]
	whole := must(io.ReadAll(must(w.archive.Get(w.Context(), name))))
	w.check(w.archive.Put(w.Context(), name, whole[:len(whole)-4]))
	var last error
	for _, last = range w.Rows(w.Context(), w.mine(), "") { //nolint:revive // only the last matters
	}
	w.mentions(last, name, "cannot be read")
}

// BenchmarkMonthByUser sums a month in which each of 10,000 users is active on
// ten days, with one call on each and with ten. The earlier days are closed.
func BenchmarkMonthByUser(b *testing.B) {
	const users, days = 10_000, 30
	for _, name := range []string{"sqlite", "redis"} {
		var first time.Duration
		for _, each := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%d-calls", name, users*10*each), func(b *testing.B) {
				l, now := newLedger(backends[name](b)()), start
				defer l.Close()
				l.now, l.timeout, l.archive = func() time.Time { return now }, time.Minute, new(memoryArchive)
				for day := range days {
					now = start.AddDate(0, 0, day)
					for user := day % 3; user < users; user += 3 {
						a := Account{Key: fmt.Sprint("key", user%10), User: fmt.Sprint("user", user), Teams: []Team{{Name: "data"}, {Name: "acme"}}}
						for range each {
							must(l.Begin(a).Reserve(b.Context(), small)).Settle(b.Context(), typical)
						}
					}
					must(0, errors.Join(l.flush(b.Context()), l.tidy(b.Context())))
				}
				for b.Loop() {
					if sums := must(l.SumBy(b.Context(), Query{From: start, To: now}, "user")); len(sums) != users || sums[0].Calls != int64(10*each) {
						b.Fatalf("%d sums, of which the first is %+v", len(sums), sums[0])
					}
				}
				took := b.Elapsed() / time.Duration(b.N)
				first = cmp.Or(first, took)
				b.ReportMetric(float64(took)/float64(first), "times-the-first")
			})
		}
	}
}
