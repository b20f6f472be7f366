package prices

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/store/storetest"
)

func settings(feed string) *config.Config {
	cfg := config.Default()
	cfg.Prices.URL = feed
	cfg.Upstreams = []config.Upstream{
		{Name: "local", BaseURL: "http://127.0.0.1:1/v1", Models: []string{"*"}, Fallbacks: []config.Fallback{{Upstream: "cloud", Model: "gpt-4o"}}},
		{Name: "cloud", BaseURL: "https://api.openai.com/v1"},
	}
	return cfg
}

func writeFeed(t *testing.T, path string, input float64) {
	t.Helper()
	text := fmt.Sprintf(`[{"id":"openai","models":[{"id":"gpt-4o","match":{"equals":"gpt-4o"},"prices":{"input_mtok":%v,"output_mtok":10}}]}]`, input)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantInput(t *testing.T, p *Prices, model string, want float64) {
	t.Helper()
	if m := p.Find("cloud", model, false); m.Price.Input != budgets.Dollars(want) {
		t.Errorf("input costs %s by %+v, want $%v", m.Price.Input, m.Origin, want)
	}
}

func TestAFeedThatAWindowsShellSavedIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "feed.json")
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(`[{"id":"acme","models":[{"id":"m","prices":{"input_mtok":3}}]}]`))
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	if feed, err := fetch(t.Context(), "file:///"+strings.TrimPrefix(filepath.ToSlash(path), "/")); err != nil || feed.Len() != 1 {
		t.Errorf("got %v, %v", feed, err)
	}
}

func TestAFeedIsFollowedAndABadOneLeavesTheOldPrices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(budgets.NewCatalogue(nil).Date()))
		path, shared := filepath.Join(t.TempDir(), "feed.json"), storetest.New(t)
		cfg := settings("file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/"))
		cfg.Prices.Refresh = time.Minute
		writeFeed(t, path, 3)
		p := New(shared, cfg)
		defer p.Watch(t.Context(), slog.New(slog.DiscardHandler))()
		wantInput(t, p, "gpt-4o", 3)

		next := func(input float64) {
			writeFeed(t, path, input)
			time.Sleep(cfg.Prices.Refresh + time.Second)
			synctest.Wait()
		}
		next(4)
		wantInput(t, p, "gpt-4o", 4)
		next(0)
		wantInput(t, p, "gpt-4o", 4)

		restarted := New(shared, cfg)
		if err := restarted.Refresh(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantInput(t, restarted, "gpt-4o", 4)
		if status := restarted.Status(time.Now()); status.Source != "feed" || status.Old || !strings.Contains(status.Error, "implausible") {
			t.Errorf("the status is %+v", status)
		}
		if !restarted.Status(time.Now().Add(oldAfter)).Old {
			t.Error("prices never get old")
		}

		p.Reload(settings(""))
		wantInput(t, p, "gpt-4o", 2.5)
	})
}

func TestAPriceThatIsSetReachesEveryReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := &storetest.Lossy{Store: storetest.New(t)}
		here, there := New(shared, settings("")), New(shared, settings(""))
		defer there.Watch(t.Context(), slog.New(slog.DiscardHandler))()
		poll := func() {
			time.Sleep(pollInterval)
			synctest.Wait()
		}
		for _, input := range []float64{7, 8} {
			if _, err := here.Set(t.Context(), map[string]any{"name": "gpt-4o", "upstream": "cloud", "input_usd_per_mtok": input}); err != nil {
				t.Fatal(err)
			}
		}
		wantInput(t, here, "gpt-4o", 8)
		poll()
		shared.Down.Store(true)
		poll()
		wantInput(t, there, "gpt-4o", 8)
		shared.Down.Store(false)
		if quotes := there.Quotes("llama"); len(quotes) != 2 || quotes[0].Priced || quotes[1].Source != "admin" || quotes[1].Name != "gpt-4o" {
			t.Errorf("the quotes are %+v", quotes)
		}

		if err := here.Unset(t.Context(), "gpt-4o", ""); !errors.Is(err, ErrNotSet) {
			t.Errorf("unsetting it for all upstreams gave %v", err)
		}
		if err := here.Unset(t.Context(), "gpt-4o", "cloud"); err != nil {
			t.Fatal(err)
		}
		poll()
		wantInput(t, there, "gpt-4o", 2.5)
	})
}

func TestAFaultyPriceIsRefusedByItsField(t *testing.T) {
	p := New(storetest.New(t), settings(""))
	for place, fields := range map[string]map[string]any{
		"input_usd_per_mtok":  {},
		"output_usd_per_mtok": {"output_usd_per_mtok": -1},
		"input":               {"input": 1},
		"upstream":            {"input_usd_per_mtok": 1, "upstream": "nowhere"},
		"images":              {"images": true},
		"tiers[0]":            {"tiers": []any{map[string]any{"input_usd_per_mtok": 1}}},
	} {
		fields["name"] = "m"
		_, err := p.Set(t.Context(), fields)
		if fault, ok := errors.AsType[*config.Error](err); !ok || fault.Place != place {
			t.Errorf("%v: got %v, want a fault in %s", fields, err, place)
		}
	}
	if named := p.Named(); len(named) > 0 {
		t.Errorf("%+v were set", named)
	}
}
