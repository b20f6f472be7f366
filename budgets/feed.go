package budgets

import (
	"time"

	"toolgate/budgets/internal/pricetable"
)

// A Feed is prices that are newer than the built-in ones. It need not have every model.
type Feed struct {
	// Doubted names the models that [ReadFeed] left out for an implausible price.
	Doubted []string

	table *pricetable.Table
}

// ReadFeed reads JSON in the format of genai-prices, as of the given day. A
// price that is a hundred times the built-in one, or a hundredth of it, is left
// out. It is an error if more than one in fifty are, or if none is left.
func ReadFeed(json []byte, date time.Time) (*Feed, error) {
	table, err := pricetable.FromFeed(json, date)
	if err != nil {
		return nil, err
	}
	table, doubted, err := table.Believed(pricetable.BuiltIn())
	if err != nil {
		return nil, err
	}
	return &Feed{Doubted: doubted, table: table}, nil
}

// Len is the number of prices.
func (f *Feed) Len() int { return f.table.Len() }

// MarshalText gives the prices in a compact form, to be stored.
func (f *Feed) MarshalText() ([]byte, error) { return []byte(f.table.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (f *Feed) UnmarshalText(text []byte) (err error) {
	f.table, err = pricetable.Parse(string(text))
	return err
}
