package budgets

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// NewSQLite returns a ledger in db, which should be a file of its own in WAL
// mode. The ledger keeps one of db's connections until Close.
func NewSQLite(db *sql.DB) (*Ledger, error) {
	b, err := openSQLiteBook(db)
	if err != nil {
		return nil, unavailable(err)
	}
	return newLedger(b).start(), nil
}

// There are no further indexes, because each would be one more page to write on
// every call, and checkpoints are rare, because each waits for the disk. Times
// are Unix milliseconds, but for a call's microseconds.
const sqliteSchema = `
PRAGMA wal_autocheckpoint = 4000;
CREATE TABLE IF NOT EXISTS ledger_counters (
	key TEXT, name TEXT, used INTEGER NOT NULL, spent INTEGER NOT NULL, expires INTEGER NOT NULL,
	PRIMARY KEY (key, name)) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ledger_leases (
	key TEXT, id TEXT, state INTEGER NOT NULL, deadline INTEGER NOT NULL, record TEXT NOT NULL,
	PRIMARY KEY (key, id)) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ledger_report (
	day TEXT, key TEXT, model TEXT, tally TEXT,
	calls INTEGER, input INTEGER, cached_input INTEGER, output INTEGER, cost INTEGER, estimated INTEGER,
	PRIMARY KEY (day, key, model, tally)) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ledger_calls (
	at INTEGER, id TEXT, state INTEGER, record TEXT NOT NULL,
	PRIMARY KEY (at, id, state)) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ledger_credited (
	key TEXT, name TEXT, credit INTEGER NOT NULL,
	PRIMARY KEY (key, name)) STRICT, WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS ledger_credits (
	key TEXT, at INTEGER, record TEXT,
	PRIMARY KEY (key, at, record)) STRICT, WITHOUT ROWID;`

type sqliteBook struct {
	*sqliteConn
	nextSweep time.Time
}

func openSQLiteBook(db *sql.DB) (*sqliteBook, error) {
	conn, err := newSQLiteConn(db)
	if err != nil {
		return nil, err
	}
	if err := conn.migrate(sqliteSchema); err != nil {
		_ = conn.close()
		return nil, err
	}
	return &sqliteBook{sqliteConn: conn}, nil
}

func (b *sqliteBook) open(ctx context.Context, now time.Time, leases []*lease) (opened, error) {
	result, key := opened{ok: true}, leases[0].key
	err := b.write(ctx, func(tx *sqliteTx) {
		b.sweep(tx, now)
		for _, l := range leases {
			for _, c := range l.Postings {
				before := readCounter(tx, key, c.Counter)
				result.counters, result.ok = append(result.counters, before), result.ok && before.admits(c)
			}
		}
		if !result.ok {
			tx.row(`SELECT EXISTS (SELECT 1 FROM ledger_leases WHERE key = ? AND state = 0 AND deadline <= ?)`,
				[]any{key, now.UnixMilli()}, &result.overdue)
			return
		}
		for _, l := range leases {
			insertLease(tx, now, l)
		}
	})
	return result, err
}

func insertLease(tx *sqliteTx, now time.Time, l *lease) {
	tx.exec(`INSERT INTO ledger_leases VALUES (?, ?, 0, ?, ?)`, l.key, l.ID, now.Add(leaseTerm).UnixMilli(), l.record)
	for _, c := range l.Postings {
		addUsed(tx, l.key, c, c.Amount)
	}
}

// addUsed makes the posting's counter if need be.
func addUsed(tx *sqliteTx, key string, c posting, amount int64) {
	expires := int64(math.MaxInt64)
	if !c.resetsAt.IsZero() {
		expires = c.resetsAt.Add(counterGrace).UnixMilli()
	}
	tx.exec(`INSERT INTO ledger_counters VALUES (?, ?, ?, 0, ?) ON CONFLICT DO UPDATE SET used = used + excluded.used`,
		key, c.Counter, amount, expires)
}

func readCounter(tx *sqliteTx, key, name string) (c counter) {
	tx.row(`SELECT used, spent, coalesce(credit, 0) FROM ledger_counters LEFT JOIN ledger_credited USING (key, name) WHERE key = ? AND name = ?`,
		[]any{key, name}, &c.used, &c.spent, &c.credit)
	return c
}

// sweep deletes, once an hour, what Redis would have let expire.
func (b *sqliteBook) sweep(tx *sqliteTx, now time.Time) {
	if now.Before(b.nextSweep) {
		return
	}
	b.nextSweep = now.Add(time.Hour)
	tx.exec(`DELETE FROM ledger_counters WHERE expires < ?`, now.UnixMilli())
	tx.exec(`DELETE FROM ledger_credited WHERE (key, name) NOT IN (SELECT key, name FROM ledger_counters)`)
	tx.exec(`DELETE FROM ledger_credits WHERE at < ?`, now.Add(-reportKeep).UnixMilli())
	tx.exec(`DELETE FROM ledger_calls WHERE at < ?`, now.Add(-reportKeep).Truncate(24*time.Hour).UnixMicro())
	tx.exec(`DELETE FROM ledger_leases WHERE state = 1 AND deadline < ?`, now.Add(-lapsedKeep).UnixMilli())
	tx.exec(`DELETE FROM ledger_report WHERE day < ?`, dayOf(now.Add(-reportKeep)))
}

func (b *sqliteBook) move(ctx context.Context, now time.Time, m move) (counters []counter, applied bool, err error) {
	l := m.lease
	err = b.write(ctx, func(tx *sqliteTx) {
		if m.to == stateLapsed {
			applied = tx.exec(`UPDATE ledger_leases SET state = 1, deadline = ?3 WHERE key = ?1 AND id = ?2 AND state = 0 AND deadline <= ?3`,
				l.key, l.ID, now.UnixMilli())
		} else {
			applied = tx.exec(`DELETE FROM ledger_leases WHERE key = ? AND id = ? AND state = ?`, l.key, l.ID, int64(m.from))
		}
		if !applied {
			return
		}
		for i, c := range l.Postings {
			counters = append(counters, readCounter(tx, l.key, c.Counter))
			tx.exec(`UPDATE ledger_counters SET used = used + ?, spent = spent + ? WHERE key = ? AND name = ?`,
				m.deltas[i].used, m.deltas[i].spent, l.key, c.Counter)
		}
		if m.row != nil {
			insertRow(tx, m.row)
		}
		for _, e := range m.report {
			tx.exec(`INSERT INTO ledger_report VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
				calls = calls + excluded.calls, input = input + excluded.input, cached_input = cached_input + excluded.cached_input,
				output = output + excluded.output, cost = cost + excluded.cost, estimated = estimated + excluded.estimated`,
				reportRow(e.line, "", e.totals)...)
		}
	})
	return counters, applied, err
}

func (b *sqliteBook) renew(ctx context.Context, now time.Time, leases []*lease) error {
	return b.transact(ctx, func(tx *sqliteTx) {
		for _, l := range leases {
			tx.exec(`UPDATE ledger_leases SET deadline = ? WHERE key = ? AND id = ? AND state = 0`, now.Add(leaseTerm).UnixMilli(), l.key, l.ID)
		}
	})
}

func (b *sqliteBook) overdue(ctx context.Context, now time.Time, keys []string) (leases []*lease, err error) {
	err = b.transact(ctx, func(tx *sqliteTx) {
		var record string
		for _, key := range keys {
			tx.rows(`SELECT record FROM ledger_leases WHERE key = ? AND state = 0 AND deadline <= ? LIMIT ?`,
				[]any{key, now.UnixMilli(), lapsedBatch}, []any{&record}, func() error {
					l, err := decodeLease(key, record)
					leases = append(leases, l)
					return err
				})
		}
	})
	return leases, err
}

func (b *sqliteBook) counters(ctx context.Context, names []counterName) (counters []counter, err error) {
	err = b.transact(ctx, func(tx *sqliteTx) {
		for _, c := range names {
			counters = append(counters, readCounter(tx, c.key, c.name))
		}
	})
	return counters, err
}

func (b *sqliteBook) credit(ctx context.Context, now time.Time, key string, postings []posting, record string) error {
	return b.transact(ctx, func(tx *sqliteTx) {
		if !tx.exec(`INSERT OR IGNORE INTO ledger_credits VALUES (?, ?, ?)`, key, now.UnixMilli(), record) {
			return
		}
		for _, c := range postings {
			addUsed(tx, key, c, 0)
			tx.exec(`INSERT INTO ledger_credited VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET credit = credit + excluded.credit`, key, c.Counter, c.Amount)
		}
	})
}

func (b *sqliteBook) credits(ctx context.Context, key string, since time.Time) ([]string, error) {
	return b.texts(ctx, `SELECT record FROM ledger_credits WHERE key = ? AND at >= ? ORDER BY at DESC`, key, since.UnixMilli())
}
