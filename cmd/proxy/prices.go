package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"toolgate/budgets"
	"toolgate/internal/app"
	"toolgate/internal/config"
	"toolgate/internal/prices"
)

type pricesCmd struct {
	Show   pricesShowCmd   `cmd:"" help:"Say what a model costs, on which upstream, by which source and of what date."`
	Update pricesUpdateCmd `cmd:"" help:"Fetch the feed at prices.url now, for every replica."`
}

// pricesFlags find the settings and the store that serve uses.
type pricesFlags struct{ upstreamFlags }

func (f pricesFlags) settings() (*config.Config, error) {
	cfg, err := f.upstreamFlags.settings()
	if err != nil {
		return nil, err
	}
	return cfg, prices.Check(cfg)
}

// withStoredPrices runs use on the prices that a proxy with these settings has.
func withStoredPrices(ctx context.Context, cfg *config.Config, use func(*prices.Prices) error) error {
	stores, err := app.OpenStores(ctx, cfg)
	if err != nil {
		return err
	}
	defer stores.Close()
	p := prices.New(stores.Records, cfg)
	if err := p.Refresh(ctx); err != nil {
		return err
	}
	return use(p)
}

type pricesShowCmd struct {
	pricesFlags
	Model string `arg:"" help:"The model's name, as a client sends it."`
}

func (pricesShowCmd) Help() string {
	return `It needs no running proxy, and fetches nothing. The exit status is 1 if the model has no price on the upstream that serves it.

Examples:

  toolgate prices show gpt-5.4
  toolgate prices show --config toolgate.yaml openai/gpt-oss-120b`
}

func (c pricesShowCmd) Run(ctx context.Context) error {
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	if _, err := os.Stat(cfg.DataDir); cfg.Redis == "" && errors.Is(err, fs.ErrNotExist) {
		return c.show(prices.New(nil, cfg)) // nothing is stored, and looking must make no folder
	}
	return withStoredPrices(ctx, cfg, c.show)
}

func (c pricesShowCmd) show(p *prices.Prices) error {
	quotes := p.Quotes(c.Model)
	for i, q := range quotes {
		if i > 0 {
			fmt.Println()
		}
		printQuote(q)
	}
	if status := p.Status(time.Now()); status.Old {
		fmt.Printf("\nThe table of prices is old, of %s; upgrade Toolgate, or set prices.url.\n", status.Date)
	}
	if !quotes[0].Priced {
		return fmt.Errorf("%.200q has no price; add one under models, or set prices.default", c.Model)
	}
	return nil
}

func printQuote(q prices.Quote) {
	place := "on " + cmp.Or(q.Upstream, "no upstream")
	if q.Fallback {
		place += ", a fallback"
	}
	if !q.Priced {
		fmt.Printf("%s %s: no price\n", q.Name, place)
		return
	}
	fmt.Printf("%s %s\nsource: %s\n", q.Name, place, sourceOf(q))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "per million tokens\tinput\tcache read\tcache write\toutput")
	for _, tier := range append([]prices.QuotedTier{{Rates: q.Rates}}, q.Tiers...) {
		row := []string{cmp.Or(tier.ServiceTier, "standard")}
		if tier.AboveTokens > 0 {
			row[0] += fmt.Sprintf(", input above %d", tier.AboveTokens)
		}
		for _, usd := range []*float64{tier.InputUSDPerMTok, tier.CachedInputUSDPerMTok, tier.CacheWriteUSDPerMTok, tier.OutputUSDPerMTok} {
			if usd == nil {
				row = append(row, "unknown")
			} else {
				row = append(row, budgets.Dollars(*usd).String())
			}
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

func sourceOf(q prices.Quote) string {
	listed := fmt.Sprintf("%s's price for %s, as of %s", q.Vendor, q.ListedAs, q.Date)
	switch q.Source {
	case "built-in":
		return "the built-in table (genai-prices); " + listed
	case "feed":
		return "the feed; " + listed
	case "catwalk":
		return "the built-in table (catwalk); a seller's price for " + q.ListedAs + ", of no known date"
	case "admin":
		return "the admin API"
	case "default":
		return "prices.default in the config"
	}
	return "models in the config"
}

type pricesUpdateCmd struct{ pricesFlags }

func (pricesUpdateCmd) Help() string {
	return `Running proxies on the same store take the new prices within a second. A feed that is bad or implausible changes nothing, and the exit status is 1.

Example:

  toolgate prices update --config toolgate.yaml`
}

func (c pricesUpdateCmd) Run(ctx context.Context) error {
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	return withStoredPrices(ctx, cfg, func(p *prices.Prices) error {
		feed, err := p.Update(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("Prices taken from the feed: %d\n", feed.Len())
		if len(feed.Doubted) > 0 {
			fmt.Printf("Left out as implausible: %s\n", strings.Join(feed.Doubted, ", "))
		}
		return nil
	})
}
