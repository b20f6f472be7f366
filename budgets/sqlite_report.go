package budgets

import (
	"context"
	"time"
)

func reportRow(at line, tally string, t totals) []any {
	row := append(make([]any, 0, 4+columns), at.day, at.key, at.model, tally+string(at.tags))
	for _, n := range t {
		row = append(row, n)
	}
	return row
}

const putReportRow = `INSERT OR REPLACE INTO ledger_report VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`

func (b *sqliteBook) putTallies(ctx context.Context, tallies []tally) error {
	return b.transact(ctx, func(tx *sqliteTx) {
		for _, t := range tallies {
			tx.exec(putReportRow, reportRow(t.line, t.id, t.totals)...)
			for _, r := range t.rows {
				insertRow(tx, r)
			}
		}
	})
}

func (b *sqliteBook) keys(ctx context.Context, _ []string) ([]string, error) {
	return b.texts(ctx, `SELECT DISTINCT key FROM ledger_leases WHERE state = 0`)
}

// report reads a day at a time, so that calls get their turn in between.
func (b *sqliteBook) report(ctx context.Context, days []string, add func(line, totals)) error {
	var at line
	var tally string
	var t totals
	into := []any{&at.key, &at.model, &tally}
	for i := range t {
		into = append(into, &t[i])
	}
	for _, at.day = range days {
		err := b.transact(ctx, func(tx *sqliteTx) {
			tx.rows(`SELECT key, model, tally, calls, input, cached_input, output, cost, estimated FROM ledger_report WHERE day = ?`,
				[]any{at.day}, into, func() error {
					at.tags = tagsOfTally(tally)
					add(at, t)
					return nil
				})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *sqliteBook) replaceReport(ctx context.Context, day string, lines sums) error {
	return b.transact(ctx, func(tx *sqliteTx) {
		tx.exec(`DELETE FROM ledger_report WHERE day = ?`, day)
		for at, t := range lines {
			tx.exec(putReportRow, reportRow(at, "", t)...)
		}
	})
}

func insertRow(tx *sqliteTx, r *row) {
	tx.exec(`INSERT OR IGNORE INTO ledger_calls VALUES (?, ?, ?, ?)`, r.At, r.ID, int64(r.State), r.record)
}

func (b *sqliteBook) rows(ctx context.Context, day string, limit int) ([]*row, error) {
	start, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return nil, err
	}
	records, err := b.texts(ctx, `SELECT record FROM ledger_calls WHERE at >= ? AND at < ? ORDER BY at LIMIT ?`,
		start.UnixMicro(), start.AddDate(0, 0, 1).UnixMicro(), limit)
	if err != nil {
		return nil, err
	}
	return decodeRows(records)
}

func (b *sqliteBook) dropRows(ctx context.Context, _ string, rows []*row) error {
	return b.transact(ctx, func(tx *sqliteTx) {
		for _, r := range rows {
			tx.exec(`DELETE FROM ledger_calls WHERE at = ? AND id = ? AND state = ?`, r.At, r.ID, int64(r.State))
		}
	})
}
