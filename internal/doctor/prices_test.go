package doctor

import (
	"strings"
	"testing"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/prices"
	"toolgate/internal/secret"
)

func TestPricesAreCalledOldAfterSixtyDays(t *testing.T) {
	cfg, made := config.Default(), budgets.NewCatalogue(nil).Date()
	for days, want := range map[int]string{59: "ok    prices    built-in", 61: "warn  prices    those in use are old"} {
		var out strings.Builder
		e := &examination{cfg: cfg, masker: secret.NewMasker(nil), out: &out}
		e.priceTable(prices.New(nil, cfg).Status(made.AddDate(0, 0, days)))
		if !strings.HasPrefix(out.String(), want) {
			t.Errorf("after %d days: got %q, want %q", days, out.String(), want)
		}
	}
}
