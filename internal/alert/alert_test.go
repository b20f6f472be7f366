package alert

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/store"
	"toolgate/internal/store/storetest"
)

var settings = config.Alerts{URL: "http://receiver.test", Secret: "whsec_c2VjcmV0", At: []float64{0.8, 1}}

// A receiver verifies what it gets, and keeps the texts of what it accepts.
type receiver struct {
	t     *testing.T
	store store.Store

	mu       sync.Mutex
	down     bool
	attempts int
	texts    []string
}

func (r *receiver) RoundTrip(req *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(req.Body)
	verifier, _ := webhooks.NewWebhook(settings.Secret)
	if err := verifier.Verify(body, req.Header); err != nil {
		r.t.Error(err)
	}
	w := httptest.NewRecorder()
	if r.attempts++; r.down {
		w.WriteHeader(http.StatusBadGateway)
	} else {
		r.texts = append(r.texts, gjson.GetBytes(body, "text").Str)
	}
	return w.Result(), nil
}

func (r *receiver) replica() *Alerter {
	connected := make(chan struct{})
	a := New(r.t.Context(), r.store, func() config.Alerts { <-connected; return settings }, slog.New(slog.DiscardHandler))
	a.outbox.client.Transport = r
	close(connected)
	r.t.Cleanup(a.Close)
	return a
}

// gets waits, and checks what has come since the last time.
func (r *receiver) gets(within time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(within)
	r.mu.Lock()
	defer r.mu.Unlock()
	slices.Sort(r.texts)
	if !slices.Equal(r.texts, want) {
		r.t.Errorf("got %q, want %q", r.texts, want)
	}
	r.texts = nil
}

func reading(key string, spent int64) budgets.Reading {
	limit := budgets.Limit{Unit: budgets.Tokens, Per: budgets.Day, Amount: 100}
	midnight := time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)
	return budgets.Reading{Key: key, User: "<!here>", Balance: budgets.Balance{Limit: limit, Spent: spent, ResetsAt: midnight}}
}

func TestEachBudgetWindowAndThresholdAlertsOnceAcrossReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{t: t, store: storetest.New(t)}
		a, b := r.replica(), r.replica()
		a.Observe(reading("etl", 79))
		r.gets(2 * time.Second)

		for key, replica := range map[string]*Alerter{"etl": a, "site": b} {
			team := reading(key, 80)
			team.Team = "data"
			replica.Observe(team)
		}
		r.gets(2*time.Second, "The team data has spent 80% of a budget of 100 tokens per day; it resets at 00:00 UTC on 2 January.")

		credited := reading("etl", 170)
		credited.Team, credited.Amount, credited.Credit = "data", 200, 100
		r.replica().Observe(credited)
		r.gets(2 * time.Second)

		next := reading("etl", 80)
		next.Team, next.ResetsAt = "data", next.ResetsAt.AddDate(0, 0, 1)
		b.Observe(next)
		r.gets(2*time.Second, "The team data has spent 80% of a budget of 100 tokens per day; it resets at 00:00 UTC on 3 January.")

		user := reading("etl", 95)
		user.EachUser = true
		a.Observe(user)
		user.UsedUp = true
		a.Observe(user)
		const said = "The user `‹!here›` of the key etl has spent 95% of a budget of 100 tokens per day for each user"
		r.gets(2*time.Second, said+", and calls are being refused; it resets at 00:00 UTC on 2 January.", said+"; it resets at 00:00 UTC on 2 January.")
	})
}

func TestAnAlertOutlivesItsReplicaAndTheReceiversOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &receiver{t: t, store: storetest.New(t), down: true}
		first := r.replica()
		first.Observe(reading("etl", 90))
		first.Close()
		r.replica()
		r.replica()
		r.gets(time.Minute)

		r.mu.Lock()
		if r.down = false; r.attempts < 5 || r.attempts > 15 {
			t.Errorf("%d attempts in a minute", r.attempts)
		}
		r.mu.Unlock()
		r.gets(2*time.Minute, "The key etl has spent 90% of a budget of 100 tokens per day; it resets at 00:00 UTC on 2 January.")
	})
}
