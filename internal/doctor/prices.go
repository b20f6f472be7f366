package doctor

import (
	"context"
	"strings"
	"time"

	"toolgate/internal/prices"
	"toolgate/internal/store"
)

// prices fetches nothing: it reads what the running proxy would use.
func (e *examination) prices(ctx context.Context, records store.Store) {
	p := prices.New(records, e.cfg)
	if e.fail("prices", p.Refresh(ctx)) {
		return
	}
	e.priceTable(p.Status(time.Now()))
	for _, u := range e.cfg.Upstreams {
		if vendor := p.Vendor(u.Name); vendor != "" {
			e.ok("prices", "%s has those of %s", u.Name, vendor)
		} else if u.Vendor != "" {
			e.warn("prices", "%s has the vendor %q, whose prices are unknown; check its spelling against the feed", u.Name, u.Vendor)
		}
	}
	for _, q := range p.Named() {
		if !q.Priced && !strings.ContainsAny(q.Name, "*?") {
			e.warn("prices", "%s has none, so a key with a usd budget cannot use it; add one under models", q.Name)
		}
	}
}

func (e *examination) priceTable(status prices.Status) {
	switch {
	case status.Error != "":
		e.warn("prices", "those in use are of %s; %s", status.Date, status.Error)
	case e.cfg.Prices.URL != "" && status.Source != "feed":
		e.warn("prices", "those in use are built in, of %s; the feed is fetched when the proxy starts, or by `toolgate prices update`", status.Date)
	case status.Old:
		e.warn("prices", "those in use are old, of %s; upgrade Toolgate, or set prices.url and run `toolgate prices update`", status.Date)
	default:
		e.ok("prices", "%s, of %s", status.Source, status.Date)
	}
}
