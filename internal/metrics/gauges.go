package metrics

import (
	"context"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"toolgate/budgets"
	"toolgate/internal/capacity"
	"toolgate/internal/config"
	"toolgate/sandbox"
)

// Options are the sources of the gauges, which are read at each scrape. A gauge
// whose source is nil or fails is left out.
type Options struct {
	Version   string
	Ping      func(context.Context) error // of the store
	Levels    func(context.Context) []capacity.Level
	Sandboxes func() sandbox.Stats
	Approvals func(context.Context) (int, error) // that wait for an operator, on any replica
	Ledger    *budgets.Ledger
	Accounts  func() []budgets.Account // of every key and team, without a user
	TeamsOf   func(key string) []config.Team
}

const scrapeTimeout = 4 * time.Second

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(namespace+"_"+name, help, labels, nil)
}

var (
	buildInfo      = describe("build_info", "Always 1.", "version", "go_version")
	storeUp        = describe("store_up", "Whether the store answers.")
	storageRoom    = describe("storage_room_bytes", "What a store can still take before new data is refused.", "store")
	storageSize    = describe("storage_size_bytes", "The size of a store's disk, or Redis's maxmemory.", "store")
	sandboxes      = describe("sandboxes", "Sandboxes by state.", "state")
	queued         = describe("sandbox_queue_length", "Sessions that wait because sandbox.max are busy.")
	approvals      = describe("approvals_pending", "Tool calls that wait for an operator, on any replica.")
	unsettled      = describe("settles_pending", "Settles that wait for the store to come back.")
	budgetUsed     = describe("budget_used_ratio", "The spent share of a key's budget in its current window.", "key", "unit", "per")
	teamBudgetUsed = describe("team_budget_used_ratio", "The spent share of a team's budget in its current window.", "team", "unit", "per")
)

type gauges struct{ Options }

type setter func(gauge *prometheus.Desc, value float64, labels ...string)

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{buildInfo, storeUp, storageRoom, storageSize, sandboxes, queued, approvals, unsettled, budgetUsed, teamBudgetUsed} {
		out <- gauge
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		if metric, err := prometheus.NewConstMetric(gauge, prometheus.GaugeValue, value, labels...); err == nil {
			out <- metric
		}
	}
	set(buildInfo, 1, g.Version, runtime.Version())
	if g.Sandboxes != nil {
		s := g.Sandboxes()
		for state, n := range map[string]int{"starting": s.Starting, "warm": s.Warm, "busy": s.Busy, "idle": s.Idle, "stopping": s.Stopping} {
			set(sandboxes, float64(n), state)
		}
		set(queued, float64(s.Queued))
	}
	if g.Ledger != nil {
		set(unsettled, float64(g.Ledger.Backlog()))
	}
	g.collectShared(set)
}

func (g gauges) collectShared(set setter) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	if g.Levels != nil {
		defer func() { // last, since it too would wait for a store that is down
			for _, l := range g.Levels(ctx) {
				set(storageRoom, float64(l.Room), l.Store)
				set(storageSize, float64(l.Total), l.Store)
			}
		}()
	}
	if g.Ping != nil {
		if g.Ping(ctx) != nil {
			set(storeUp, 0)
			return
		}
		set(storeUp, 1)
	}
	if g.Approvals != nil {
		if n, err := g.Approvals(ctx); err == nil {
			set(approvals, float64(n))
		}
	}
	if g.Ledger != nil && g.Accounts != nil {
		g.collectBudgets(ctx, set)
	}
}

func (g gauges) collectBudgets(ctx context.Context, set setter) {
	accounts := g.Accounts()
	all, err := g.Ledger.AllBalances(ctx, accounts)
	if err != nil {
		return
	}
	type series struct {
		gauge            *prometheus.Desc
		owner, unit, per string
	}
	ratios := map[series]float64{} // of limits with the same labels, the tightest counts
	for i, balances := range all {
		for _, b := range balances {
			s := series{budgetUsed, keyLabel(accounts[i].Key), string(b.Unit), string(b.Per)}
			if b.Team != "" {
				s.gauge, s.owner = teamBudgetUsed, b.Team
			}
			if !b.EachUser {
				ratios[s] = max(ratios[s], usedRatio(b))
			}
		}
	}
	for s, ratio := range ratios {
		set(s.gauge, ratio, s.owner, s.unit, s.per)
	}
}

func usedRatio(b budgets.Balance) float64 {
	if b.Amount <= 0 {
		return 1
	}
	return float64(b.Spent) / float64(b.Amount)
}
