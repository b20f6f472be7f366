package budgets

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, so that a run can be repeated. Flags given to go test win.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "20")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// A modelHold is a hold as the plainest possible ledger sees it.
type modelHold struct {
	*Hold
	call     Call
	account  Account
	began    time.Time
	deadline time.Time
	amount   int64 // what it holds, or what it was charged
	spent    bool
	outcome  *outcome // nil until its owner settles it
}

// A ledgerModel keeps every hold there ever was, and adds them up on demand.
type ledgerModel struct {
	*world
	accounts []Account // two users of each of three keys, in two teams of one company
	holds    []*modelHold
}

func checkAgainstModel(w *world) {
	base, run := w.key, 0
	w.archive = new(memoryArchive)
	rapid.Check(w.T, func(t *rapid.T) {
		run++
		w.key = fmt.Sprint(base, run)
		began := w.now()
		m := &ledgerModel{world: w, accounts: drawAccounts(t, w.key)}
		t.Repeat(map[string]func(*rapid.T){
			"reserve": m.reserve, "reserve more": m.reserve, "settle": m.settle, "wait": m.wait, "renew": m.renewOne,
			"archive": m.archiveRows, "": m.check,
		})

		company := Query{From: began, To: w.now(), Where: map[string]string{"team": w.key}}
		var reported, listed int64
		for _, sum := range must(w.SumBy(w.Context(), company, "user")) {
			reported += int64(sum.Cost)
		}
		for _, row := range w.rows(company) {
			listed += int64(row.Cost)
		}
		amounts := m.balances(m.accounts[0])
		if want := amounts[len(amounts)-2]; reported != want || listed != want {
			t.Fatalf("the report has %d and the rows %d, want %d", reported, listed, want)
		}
	})
}

func drawAccounts(t *rapid.T, name string) (accounts []Account) {
	limits := []Limit{
		usd(rapid.Int64Range(300, 1500).Draw(t, "per minute"), Minute),
		usd(rapid.Int64Range(1000, 4000).Draw(t, "total"), Total),
		{Unit: USD, Per: Hour, Amount: rapid.Int64Range(300, 3000).Draw(t, "per user"), EachUser: true},
	}
	company := Team{name, []Limit{usd(rapid.Int64Range(1000, 6000).Draw(t, "company"), Total)}}
	team := Team{name + "a", []Limit{usd(rapid.Int64Range(300, 2000).Draw(t, "team"), Hour)}}
	for _, user := range []string{"ann", "bob"} {
		accounts = append(accounts,
			Account{Key: name + "x", User: user, Limits: limits, Teams: []Team{team, company}},
			Account{Key: name + "y", User: user, Teams: []Team{team, company}},
			Account{Key: name + "z", User: user, Limits: limits, Teams: []Team{{Name: name + "b"}, company}})
	}
	return accounts
}

// balances gives what is spent and what is held, for each limit in turn.
func (m *ledgerModel) balances(a Account) []int64 {
	amounts := make([]int64, 2*len(a.AllLimits()))
	for i, b := range a.untouched(m.now()) {
		for _, h := range m.holds {
			mine := b.Team == "" && h.account.Key == a.Key || slices.ContainsFunc(h.account.Teams, func(t Team) bool { return t.Name == b.Team })
			switch {
			case !mine, b.EachUser && h.account.User != a.User, !b.Per.end(h.began).Equal(b.ResetsAt):
			case h.spent:
				amounts[2*i] += h.amount
			default:
				amounts[2*i+1] += h.amount
			}
		}
	}
	return amounts
}

func (m *ledgerModel) reserve(t *rapid.T) {
	a := m.accounts[rapid.IntRange(0, len(m.accounts)-1).Draw(t, "account")]
	call := Call{Model: cheap, Input: rapid.Int64Range(1, 200).Draw(t, "input"), MaxOutput: rapid.IntRange(16, 200).Draw(t, "cap")}
	output, free, lasting := int64(call.MaxOutput), int64(1<<62), false
	amounts := m.balances(a)
	for i, limit := range a.AllLimits() {
		affordable := (limit.Amount - amounts[2*i] - call.Input) / 2
		output, lasting = min(output, affordable), lasting || affordable < 16 && limit.Per != Minute
		free = min(free, limit.Amount-amounts[2*i]-amounts[2*i+1])
	}
	worst := call.Input + 2*output

	// A level that only says to wait may refuse first, and hide that one above it is exhausted.
	hold, err := m.Begin(a).Reserve(m.Context(), call)
	_, exhausted := errors.AsType[*ExhaustedError](err)
	_, limited := errors.AsType[*RateLimitError](err)
	if exhausted && !lasting || (exhausted || limited) != (output < 16 || worst > free) {
		t.Fatalf("Reserve gave %v, with %d tokens affordable and %d free for %d", err, output, free, worst)
	}
	if err != nil {
		return
	}
	if int64(hold.MaxOutput) != output {
		t.Fatalf("the cap is %d, want %d", hold.MaxOutput, output)
	}
	m.holds = append(m.holds, &modelHold{Hold: hold, call: call, account: a, began: m.now(), deadline: m.now().Add(leaseTerm), amount: worst})
}

func (m *ledgerModel) archiveRows(t *rapid.T) {
	if err := m.moveRows(m.Context(), dayOf(m.now()), 1); err != nil {
		t.Fatal(err)
	}
}

func (m *ledgerModel) pick(t *rapid.T) *modelHold {
	if len(m.holds) == 0 {
		t.Skip("there is no hold")
	}
	return m.holds[rapid.IntRange(0, len(m.holds)-1).Draw(t, "hold")]
}

func (m *ledgerModel) settle(t *rapid.T) {
	h := m.pick(t)
	if h.outcome != nil { // as after a lost reply
		for _, s := range h.shares {
			if _, applied, err := m.write(settlement{s.lease, *h.outcome}); applied || err != nil {
				t.Fatalf("a repeated settle gave %v, %v", applied, err)
			}
		}
		return
	}
	var u Usage
	if rapid.Bool().Draw(t, "refused") {
		h.Release(m.Context())
	} else {
		u = Usage{Input: rapid.Int64Range(0, h.call.Input).Draw(t, "input"), Output: rapid.Int64Range(0, int64(h.MaxOutput)).Draw(t, "output")}
		h.Settle(m.Context(), u)
	}
	h.amount, h.spent = u.Input+2*u.Output, true
	h.outcome = &outcome{used: quantity{cost: Money(h.amount)}, made: true}
}

func (m *ledgerModel) wait(t *rapid.T) {
	m.pass(rapid.SampledFrom([]time.Duration{time.Second, 20 * time.Second, leaseTerm, 25 * time.Minute}).Draw(t, "time"))
	for _, h := range m.holds {
		h.spent = h.spent || !m.now().Before(h.deadline)
	}
}

func (m *ledgerModel) renewOne(t *rapid.T) {
	h := m.pick(t)
	for _, s := range h.shares {
		if err := m.book.renew(m.Context(), m.now(), s.leases()); err != nil {
			t.Fatal(err)
		}
	}
	h.deadline = m.now().Add(leaseTerm)
}

func (m *ledgerModel) check(t *rapid.T) {
	for i, balances := range must(m.AllBalances(m.Context(), m.accounts)) {
		if got, want := flatten(balances), m.balances(m.accounts[i]); !slices.Equal(got, want) {
			t.Fatalf("spent and held for %+v are %v, want %v", m.accounts[i], got, want)
		}
		for _, b := range balances {
			if b.Spent+b.Held > b.Amount {
				t.Fatalf("over the limit: %+v", b)
			}
		}
	}
}
