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
	user     string
	began    time.Time
	deadline time.Time
	amount   int64 // what it holds, or what it was charged
	spent    bool
	outcome  *outcome // nil until its owner settles it
}

// A ledgerModel keeps every hold there ever was, and adds them up on demand.
type ledgerModel struct {
	*world
	limits []Limit
	holds  []*modelHold
}

var modelUsers = []string{"ann", "bob"}

func checkAgainstModel(w *world) {
	base, run := w.key, 0
	rapid.Check(w.T, func(t *rapid.T) {
		run++
		w.key = fmt.Sprint(base, run)
		m := &ledgerModel{world: w, limits: []Limit{
			usd(rapid.Int64Range(300, 1500).Draw(t, "per minute"), Minute),
			usd(rapid.Int64Range(1000, 4000).Draw(t, "total"), Total),
			{Unit: USD, Per: Hour, Amount: rapid.Int64Range(300, 3000).Draw(t, "per user"), EachUser: true},
		}}
		t.Repeat(map[string]func(*rapid.T){
			"reserve": m.reserve, "reserve more": m.reserve, "settle": m.settle, "wait": m.wait, "renew": m.renewOne, "": m.check,
		})
		var cost int64
		for _, s := range must(w.Report(w.Context(), start, w.now())) {
			if s.Key == w.key {
				cost += int64(s.Cost)
			}
		}
		if want := m.balances("")[2]; cost != want {
			t.Fatalf("the report has %d, want %d", cost, want)
		}
	})
}

func (m *ledgerModel) accountOf(user string) Account {
	return Account{Key: m.key, User: user, Limits: m.limits}
}

// balances gives what is spent and what is held, for each limit in turn.
func (m *ledgerModel) balances(user string) []int64 {
	amounts := make([]int64, 2*len(m.limits))
	for i, limit := range m.limits {
		for _, h := range m.holds {
			switch {
			case limit.EachUser && h.user != user, !limit.Per.end(h.began).Equal(limit.Per.end(m.now())):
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
	user := rapid.SampledFrom(modelUsers).Draw(t, "user")
	call := Call{Model: cheap, Input: rapid.Int64Range(1, 200).Draw(t, "input"), MaxOutput: rapid.IntRange(16, 200).Draw(t, "cap")}
	output, free := int64(call.MaxOutput), int64(1<<62)
	amounts := m.balances(user)
	for i, limit := range m.limits {
		output = min(output, (limit.Amount-amounts[2*i]-call.Input)/2)
		free = min(free, limit.Amount-amounts[2*i]-amounts[2*i+1])
	}
	worst := call.Input + 2*output

	hold, err := m.Begin(m.accountOf(user)).Reserve(m.Context(), call)
	_, exhausted := errors.AsType[*ExhaustedError](err)
	_, limited := errors.AsType[*RateLimitError](err)
	if exhausted != (output < 16) || limited != (output >= 16 && worst > free) {
		t.Fatalf("Reserve gave %v, with %d tokens affordable and %d free for %d", err, output, free, worst)
	}
	if err != nil {
		return
	}
	if int64(hold.MaxOutput) != output {
		t.Fatalf("the cap is %d, want %d", hold.MaxOutput, output)
	}
	m.holds = append(m.holds, &modelHold{Hold: hold, call: call, user: user, began: m.now(), deadline: m.now().Add(leaseTerm), amount: worst})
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
		if _, applied, err := m.write(m.Context(), settlement{h.lease, *h.outcome}); applied || err != nil {
			t.Fatalf("a repeated settle gave %v, %v", applied, err)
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
	if err := m.book.renew(m.Context(), m.now(), []*lease{h.lease}); err != nil {
		t.Fatal(err)
	}
	h.deadline = m.now().Add(leaseTerm)
}

func (m *ledgerModel) check(t *rapid.T) {
	for _, user := range modelUsers {
		balances := must(m.Balances(m.Context(), m.accountOf(user)))
		if got, want := flatten(balances), m.balances(user); !slices.Equal(got, want) {
			t.Fatalf("spent and held for %s are %v, want %v", user, got, want)
		}
		for _, b := range balances {
			if b.Spent+b.Held > b.Amount {
				t.Fatalf("over the limit: %+v", b)
			}
		}
	}
}
