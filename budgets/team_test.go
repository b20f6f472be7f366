package budgets

import (
	"context"
	"errors"
	"slices"
	"time"
)

// member is the world's key in a team of a company, each with the given limit.
func (w *world) member(key, team, company Limit) Account {
	a := w.account(key)
	a.Teams = []Team{{w.key + "team", []Limit{team}}, {Name: w.key + "division"}, {w.key + "company", []Limit{company}}}
	return a
}

var teamContract = map[string]func(w *world){
	"a call is held and charged at every level, and reported once": func(w *world) {
		a := w.member(usd(1000, Day), Limit{Unit: Tokens, Per: Month, Amount: 1000}, usd(1000, Total))
		request := w.Begin(a)
		hold := must(request.Reserve(w.Context(), small))
		w.expect(a, 0, 300, 0, 200, 0, 300)
		hold.Settle(w.Context(), typical)
		w.expect(a, 150, 0, 100, 0, 150, 0)
		if got, want := request.Balances(), must(w.Balances(w.Context(), a)); !slices.Equal(got, want) {
			w.Errorf("the request saw %v, want %v", got, want)
		}
		if rows := must(w.SumBy(w.Context(), Query{From: start, To: start, Where: map[string]string{"team": w.key + "company"}})); len(rows) != 1 || rows[0].Calls != 1 {
			w.Errorf("the company's report is %+v", rows)
		}
	},

	"a refusal names the level, and costs the levels below nothing": func(w *world) {
		once := Limit{Unit: Requests, Per: Day, Amount: 1}
		a := w.member(once, once, usd(100, Day))
		a.Concurrent = 1
		for range 2 {
			err := refused[*ExhaustedError](w, a, small)
			w.mentions(err, "$0.0000001 per day of the team "+w.key+"company")
		}
		w.expect(a, 0, 0, 0, 0, 0, 0)
	},

	"a team's budget caps and screens a key that has none": func(w *world) {
		a := Account{Key: w.key, Teams: []Team{{w.key, []Limit{usd(200, Day)}}}}
		_ = refused[*NotPricedError](w, a, Call{Model: Model{Name: "mystery"}})
		if hold := w.hold(a, small); hold.MaxOutput != 50 {
			w.Errorf("the cap is %d, want 50", hold.MaxOutput)
		}
	},

	"a call waits for the holds of another key in its team": func(w *world) {
		a := w.member(usd(1000, Day), usd(1000, Day), usd(500, Day))
		colleague := a
		colleague.Key += "colleague"
		first := w.hold(colleague, small)
		w.mentions(refused[*RateLimitError](w, a, small), "team "+w.key+"company is held by calls in flight")

		waiter, asked := w.process(), make(chan struct{}, 1)
		waiter.patience, waiter.book = time.Hour, peekedBook{waiter.book, asked}
		granted := make(chan *Hold)
		go func() { granted <- must(waiter.Begin(a).Reserve(w.Context(), small)) }()
		<-asked
		w.expect(a, 0, 0, 0, 300, 0, 300)
		first.Settle(w.Context(), typical)
		<-granted
		w.expect(a, 0, 300, 150, 300, 150, 300)
	},

	"a minute's budget that is used up says when to come back": func(w *world) {
		a := w.member(usd(9000, Day), usd(300, Minute), usd(9000, Day))
		w.hold(a, small).Settle(w.Context(), Usage{Input: 100, Output: 100})
		w.pass(20 * time.Second)
		if err := refused[*RateLimitError](w, a, small); err.RetryAfter != 40*time.Second {
			w.Errorf("retry after %s, want 40s", err.RetryAfter)
		}
		_ = refused[*ExhaustedError](w, a, Call{Model: cheap, Input: 301})
		w.pass(40 * time.Second)
		w.hold(a, small)
	},

	"a store that fails at a team leaves no hold below it": func(w *world) {
		a := w.member(usd(1000, Day), usd(1000, Day), usd(1000, Day))
		reliable := w.book
		w.book = brokenShard{reliable, teamKey(w.key + "company")}
		if _, err := w.Begin(a).Reserve(w.Context(), small); !errors.Is(err, ErrUnavailable) {
			w.Errorf("Reserve gave %v, want %v", err, ErrUnavailable)
		}
		if err := w.flush(w.Context()); err != nil {
			w.Fatal(err)
		}
		w.expect(a, 0, 0, 0, 0, 0, 0)
	},

	"a credit is room in the open windows of one level, on record": func(w *world) {
		perUser := Limit{Unit: USD, Per: Day, Amount: 9000, EachUser: true}
		a := w.member(usd(300, Day), usd(600, Day), perUser)
		w.hold(a, small)
		w.pass(time.Minute) // its process has died
		_ = refused[*ExhaustedError](w, a, small)

		given := must(w.Credit(w.Context(), a, Credit{Unit: USD, Amount: 600, Reason: "a crash", By: "ann"}))
		w.hold(a, small).Settle(w.Context(), Usage{Input: 100, Output: 100})
		w.mentions(refused[*ExhaustedError](w, a, small), "team "+w.key+"team")
		must(w.Credit(w.Context(), a, Credit{Unit: USD, Amount: 900, Team: w.key + "team"}))
		w.hold(a, small).Settle(w.Context(), Usage{Input: 100, Output: 100})
		w.mentions(refused[*ExhaustedError](w, a, small), "$0.0000003 per day, with its credit of $0.0000006,")
		w.expect(a, 900, 0, 900, 0, 900, 0)

		if got := must(w.Credits(w.Context(), w.key, "")); !slices.Equal(got, []Credit{given}) {
			w.Errorf("the key's credits are %+v, want %+v", got, given)
		}
		if _, err := w.Credit(w.Context(), a, Credit{Unit: USD, Amount: 1, EachUser: true}); !errors.Is(err, ErrNothingToCredit) {
			w.Errorf("a credit for a user who has no budget gave %v", err)
		}
		w.pass(24 * time.Hour)
		if b := must(w.Balances(w.Context(), a))[0]; b.Amount != 300 || b.Credit != 0 {
			w.Errorf("the next day begins with %+v", b)
		}
	},

	"a watcher learns when a budget is used up, but not of a call that is too large": func(w *world) {
		a := w.account(usd(5000, Day))
		var last Reading
		w.Watch(func(r Reading) { last = r })
		step := func(spent int64, usedUp bool) {
			w.Helper()
			if last.Spent != spent || last.UsedUp != usedUp || last.Key != w.key {
				w.Errorf("the reading is %+v, want %d and %v", last, spent, usedUp)
			}
		}
		w.hold(a, small).Settle(w.Context(), typical)
		step(150, false)
		_ = refused[*ExhaustedError](w, a, Call{Model: cheap, Input: 9000})
		step(150, false)
		w.hold(a, small).Settle(w.Context(), Usage{Input: 4800})
		_ = refused[*ExhaustedError](w, a, small)
		step(4950, true)
	},
}

// A peekedBook tells when counters have been read.
type peekedBook struct {
	book
	asked chan struct{}
}

func (b peekedBook) counters(ctx context.Context, names []counterName) ([]counter, error) {
	defer func() {
		select {
		case b.asked <- struct{}{}:
		default:
		}
	}()
	return b.book.counters(ctx, names)
}

// A brokenShard opens no lease of one key.
type brokenShard struct {
	book
	key string
}

func (b brokenShard) open(ctx context.Context, now time.Time, leases []*lease) (opened, error) {
	if leases[0].key == b.key {
		return opened{}, errors.New("the shard is down")
	}
	return b.book.open(ctx, now, leases)
}
