package budgets

import (
	"cmp"
	"fmt"
	"time"
)

// A Row is one call to a model.
type Row struct {
	ID       string
	Time     time.Time // when it was held
	Request  string
	Key      string
	Team     string // the key's own
	User     string
	Labels   map[string]string
	Upstream string
	Model    string

	Input       int64
	CachedInput int64 // part of Input, as is CacheWrite
	CacheWrite  int64
	Output      int64
	Reasoning   int64 // part of Output
	Cost        Money

	Estimated bool // the counts are a guess
	Lapsed    bool // its process died, so the guess is all that it held
	Unpriced  bool // its cost is not known
}

// Cursor is the text that makes [Ledger.Rows] go on after r.
func (r Row) Cursor() string { return fmt.Sprintf("%d-%s", r.Time.UnixMicro(), r.ID) }

// A row is a Row as it is stored. Rows are never changed. A call may have several,
// by a repeated write or a late settle, and then one in its latest state counts.
type row struct {
	Format int
	ID     string
	State  state
	attribution
	Key   string
	Model string

	Input       int64
	CachedInput int64
	CacheWrite  int64
	Output      int64
	Reasoning   int64
	Cost        Money
	Estimated   bool
	Void        bool // a call that was charged on lapsing was never made

	record string // the stored form
}

// newRow returns the row of the call that l stands for, or nil if it gets none.
func (l *lease) newRow(to state, o outcome) *row {
	if l.At == 0 {
		return nil
	}
	r := &row{
		Format: formatVersion, ID: l.ID, State: to, attribution: l.attribution, Key: l.key, Model: l.Model,
		Input: o.used.input, CachedInput: o.used.cachedInput, CacheWrite: o.cacheWrite, Output: o.used.output,
		Reasoning: o.reasoning, Cost: o.used.cost, Estimated: o.used.estimated, Void: !o.made,
	}
	r.Tags = l.line(o).tags
	r.encode()
	return r
}

func decodeRows(records []string) ([]*row, error) {
	rows := make([]*row, len(records))
	for i, record := range records {
		var err error
		if rows[i], err = decodeRow(record); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// newestFirst also puts a call's latest state first.
func newestFirst(a, b *row) int {
	if a.At != b.At {
		return cmp.Compare(b.At, a.At)
	}
	return cmp.Or(cmp.Compare(b.ID, a.ID), cmp.Compare(b.State, a.State))
}

func (r *row) day() string { return dayOf(time.UnixMicro(r.At)) }

func (r *row) public() Row {
	return Row{
		ID: r.ID, Time: time.UnixMicro(r.At).UTC(), Request: r.Request, Key: r.Key, Model: r.Model,
		Team: r.Tags.get(tagTeam), User: r.Tags.get(tagUser), Upstream: r.Tags.get(tagUpstream), Labels: r.Tags.labels(),
		Input: r.Input, CachedInput: r.CachedInput, CacheWrite: r.CacheWrite, Output: r.Output, Reasoning: r.Reasoning, Cost: r.Cost,
		Estimated: r.Estimated, Lapsed: r.State == stateLapsed, Unpriced: r.Tags.unpriced(),
	}
}
