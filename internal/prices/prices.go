// Package prices keeps the catalogue of prices current: with the settings, with
// what operators set through the admin API, and with the feed. The last two are
// in the store, so that all replicas agree.
package prices

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/store"
)

const (
	topic        = "prices"
	pollInterval = time.Second
	format       = 2
)

// Prices finds what calls cost. It is safe for concurrent use.
type Prices struct {
	store   store.Store
	current atomic.Pointer[state]

	mu       sync.Mutex // orders the making of states
	reloaded chan struct{}
}

// A state is what was known at one time. It never changes.
type state struct {
	cfg     *config.Config
	stored  [][]byte // what set and fetched were read from
	set     []config.Model
	fetched fetchRecord
	feed    *budgets.Feed

	catalogue *budgets.Catalogue
	vendors   map[string]string // by upstream
}

// New returns the prices of the settings alone, until Refresh has read the store.
func New(s store.Store, cfg *config.Config) *Prices {
	p := &Prices{store: s, reloaded: make(chan struct{}, 1)}
	p.current.Store(state{cfg: cfg}.built())
	return p
}

// Check refuses a vendor whose prices are unknown, unless a feed may bring them.
func Check(cfg *config.Config) error {
	catalogue := budgets.NewCatalogue(nil)
	for i, u := range cfg.Upstreams {
		if u.Vendor != "" && catalogue.Vendor(u.Vendor) == "" && cfg.Prices.URL == "" {
			return &config.Error{
				Place:   fmt.Sprintf("upstreams[%d].vendor", i),
				Problem: fmt.Sprintf("is %.80q; use one of %s", u.Vendor, strings.Join(catalogue.Vendors(), ", ")),
			}
		}
	}
	return nil
}

// Find describes a model on an upstream, for a call that begins now. fallback
// says that the upstream stands in for the one that the request was routed to.
func (p *Prices) Find(upstream, model string, fallback bool) budgets.Model {
	s := p.current.Load()
	return s.catalogue.Find(budgets.Target{Model: model, Upstream: upstream, Vendor: s.vendors[upstream], Fallback: fallback}, time.Now())
}

// Watch follows the store and fetches the feed, until stop is called.
func (p *Prices) Watch(ctx context.Context, log *slog.Logger) (stop func()) {
	stopPolling := store.Watch(ctx, p.store, topic, pollInterval, func(ctx context.Context) { _ = p.Refresh(ctx) })
	stopFetching := p.keepFetching(ctx, log)
	return func() {
		stopFetching()
		stopPolling()
	}
}

// Reload takes new settings, and has the feed fetched.
func (p *Prices) Reload(cfg *config.Config) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := *p.current.Load()
	if next.cfg.Prices.URL != cfg.Prices.URL {
		next.stored, next.fetched, next.feed = nil, fetchRecord{}, nil
	}
	next.cfg = cfg
	p.current.Store(next.built())
	select {
	case p.reloaded <- struct{}{}:
	default:
	}
}

// Refresh reads what the store has. After an error the old prices go on.
func (p *Prices) Refresh(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.current.Load()
	address := old.cfg.Prices.URL
	stored, err := p.store.Get(ctx, "", setName, recordName(address))
	if err != nil || old.stored != nil && bytes.Equal(stored[0], old.stored[0]) && bytes.Equal(stored[1], old.stored[1]) {
		return err
	}
	next := state{cfg: old.cfg, stored: stored, feed: old.feed}
	if next.set, err = decodeSet(stored[0]); err != nil {
		return err
	}
	if next.fetched, err = decodeRecord(stored[1]); err != nil {
		return err
	}
	if next.fetched.At.After(old.fetched.At) {
		if next.feed, err = p.loadFeed(ctx, address); err != nil {
			return err
		}
	}
	p.current.Store(next.built())
	return nil
}

// announce makes a change count here at once, and hastens it elsewhere.
func (p *Prices) announce(ctx context.Context) error {
	_ = p.store.Publish(ctx, topic, nil) // the others also poll
	return p.Refresh(ctx)
}

func (s state) built() *state {
	sources := budgets.Sources{Admin: overrides(s.set), Config: overrides(s.cfg.Models), Feed: s.feed}
	if rates := s.cfg.Prices.Default; rates != (config.Rates{}) {
		sources.Default = new(override(config.Model{}, rates))
	}
	s.catalogue, s.vendors = sources.Catalogue(), map[string]string{}
	for _, u := range s.cfg.Upstreams {
		s.vendors[u.Name] = s.catalogue.Vendor(cmp.Or(u.Vendor, u.BaseURL))
	}
	return &s
}

func overrides(models []config.Model) (all []budgets.Override) {
	for _, m := range models {
		o := override(m, m.Rates)
		// One that only speaks of images must not hide a pattern that has the price.
		if m.Rates != (config.Rates{}) || len(m.Tiers) > 0 || m.ContextTokens > 0 || m.MaxOutputTokens > 0 {
			all = append(all, o)
		}
		for _, tier := range m.Tiers {
			o = override(m, tier.Rates)
			o.AboveTokens = tier.AboveTokens
			all = append(all, o)
		}
	}
	return all
}

func override(m config.Model, rates config.Rates) budgets.Override {
	return budgets.Override{
		Name: m.Name, Upstream: m.Upstream, ContextTokens: m.ContextTokens, MaxOutputTokens: m.MaxOutputTokens,
		Input: rates.InputUSDPerMTok, CachedInput: rates.CachedInputUSDPerMTok, CacheWrite: rates.CacheWriteUSDPerMTok, Output: rates.OutputUSDPerMTok,
	}
}
