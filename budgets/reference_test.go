package budgets

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"testing"
	"time"

	"toolgate/internal/testenv"
)

// runReference runs a script with the genai-prices package that the table is made from.
func runReference(t *testing.T, args ...string) []byte {
	t.Helper()
	python := testenv.InCheckout(t, ".tools/prices/bin/python")
	if _, err := os.Stat(python); err != nil {
		testenv.Missing(t, "this test needs the genai-prices package; run scripts/install-prices")
	}
	script := exec.CommandContext(t.Context(), python, args...)
	script.Stderr = t.Output()
	out, err := script.Output()
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestCostsAgreeWithGenAIPrices(t *testing.T) {
	t.Parallel()
	vendors := []string{"openai", "anthropic", "google", "x-ai", "mistral", "groq", "cerebras", "deepseek", "azure", "openrouter"}
	calls := runReference(t, append([]string{"testdata/reference.py"}, vendors...)...)
	catalogue, perVendor, furthest := NewCatalogue(nil), map[string]int{}, 0.0
	for line := range bytes.Lines(calls) {
		var call struct {
			Vendor, Model, Tier string
			Time                time.Time
			Usage               map[string]int64
			USD                 float64
		}
		if err := json.Unmarshal(line, &call); err != nil {
			t.Fatal(err)
		}
		u := Usage{
			Input: call.Usage["input_tokens"], CachedInput: call.Usage["cache_read_tokens"], CacheWrite: call.Usage["cache_write_tokens"],
			CacheWriteHour: call.Usage["cache_write_1h_tokens"], Output: call.Usage["output_tokens"], Searches: call.Usage["web_searches"],
			ServiceTier: call.Tier,
		}
		m := catalogue.Find(Target{Model: call.Model, Vendor: call.Vendor}, call.Time)
		cost := m.cost(u.sane())
		off := math.Abs(cost.Dollars() - call.USD)
		if !m.Priced || off > call.USD/100 {
			t.Errorf("the cost is %s by %+v, for %s", cost, m.Origin, line)
		}
		held := Call{Model: m, HourCache: u.CacheWriteHour > 0}.worstCost(u.Input+1000, u.Output)
		if call.Tier == "" && u.Searches == 0 && held < cost {
			t.Errorf("the hold is only %s, for %s", held, line)
		}
		perVendor[call.Vendor]++
		furthest = max(furthest, off)
	}
	if len(perVendor) != len(vendors) {
		t.Errorf("some vendors were not tried: %v", perVendor)
	}
	t.Logf("calls: %v; the greatest difference is $%.1g", perVendor, furthest)
}

func TestTheWholeOfGenAIPricesIsAFeed(t *testing.T) {
	t.Parallel()
	_, data, _ := bytes.Cut(runReference(t, "internal/pricetable/generate/feed.py"), []byte("\n"))
	builtIn := NewCatalogue(nil)
	feed, err := ReadFeed(data, builtIn.Date())
	if err != nil || len(feed.Doubted) > 0 {
		t.Fatalf("got %+v, %v", feed, err)
	}
	text, _ := feed.MarshalText()
	if !bytes.Contains([]byte(builtIn.tables[0].String()), text) {
		t.Error("the built-in table is not what the pinned package gives; run make prices")
	}
}
