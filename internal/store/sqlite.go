package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver

	"toolgate/internal/disk"
)

// OpenSQLite opens a database file that only its owner can read, creating it
// and its folder if need be. It has one connection: SQLite has one writer
// anyway, and queueing for it in Go is fairer and cheaper than its busy loop.
func OpenSQLite(path string) (*sql.DB, error) {
	db, err := openSQLite(path)
	if err != nil {
		return nil, fmt.Errorf("%w: open %s (is data_dir writable?): %w", ErrUnavailable, path, err)
	}
	return db, nil
}

func openSQLite(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)",
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := db.Ping(); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

const schema = `
CREATE TABLE IF NOT EXISTS store_values (
	space TEXT NOT NULL, name TEXT NOT NULL, expires INTEGER NOT NULL, value BLOB,
	PRIMARY KEY (space, name));
CREATE INDEX IF NOT EXISTS store_values_by_expiry ON store_values (expires);
CREATE TABLE IF NOT EXISTS store_members (
	space TEXT NOT NULL, name TEXT NOT NULL, member TEXT NOT NULL, score INTEGER NOT NULL,
	PRIMARY KEY (space, name, member)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS store_members_by_score ON store_members (space, name, score, member);`

// sweepEvery is the number of writes between removals of expired values.
const sweepEvery = 128

type sqliteStore struct {
	broker
	db     *sql.DB
	ready  atomic.Bool // the tables exist
	writes atomic.Uint64
}

// NewSQLite returns a store in db. Its messages reach only this process.
func NewSQLite(db *sql.DB) Store { return &sqliteStore{db: db} }

func (s *sqliteStore) Get(ctx context.Context, space string, names ...string) ([][]byte, error) {
	values := make([][]byte, len(names))
	err := s.query(ctx, func(rows *sql.Rows) error {
		var position int
		var value sql.RawBytes
		if err := rows.Scan(&position, &value); err != nil {
			return err
		}
		values[position] = append([]byte{}, value...)
		return nil
	}, `SELECT wanted.key, v.value FROM json_each(?) wanted CROSS JOIN store_values v
		WHERE v.space = ? AND v.name = wanted.value AND v.expires > ?`, list(names), space, now())
	return values, err
}

const upsertValue = `INSERT INTO store_values VALUES (?, ?, ?, ?)
	ON CONFLICT DO UPDATE SET expires = excluded.expires, value = excluded.value`

func (s *sqliteStore) Put(ctx context.Context, space, name string, value []byte, ttl time.Duration) error {
	_, err := s.exec(ctx, upsertValue, space, name, expiry(ttl), value)
	return err
}

func (s *sqliteStore) Swap(ctx context.Context, space, name string, old, next []byte, ttl time.Duration) (bool, error) {
	const unchanged = ` WHERE space = ? AND name = ? AND expires > ? AND ifnull(value, x'') = ifnull(?, x'')`
	switch {
	case old == nil && next == nil:
		values, err := s.Get(ctx, space, name)
		return err == nil && values[0] == nil, err
	case old == nil:
		return s.exec(ctx, upsertValue+` WHERE expires <= ?`, space, name, expiry(ttl), next, now())
	case next == nil:
		return s.exec(ctx, `DELETE FROM store_values`+unchanged, space, name, now(), old)
	default:
		return s.exec(ctx, `UPDATE store_values SET expires = ?, value = ?`+unchanged, expiry(ttl), next, space, name, now(), old)
	}
}

func (s *sqliteStore) Touch(ctx context.Context, space string, ttl time.Duration, names ...string) error {
	_, err := s.exec(ctx, `UPDATE store_values SET expires = ?
		WHERE space = ? AND name IN (SELECT value FROM json_each(?)) AND +expires > ?`, expiry(ttl), space, list(names), now())
	return err
}

func (s *sqliteStore) Delete(ctx context.Context, space string, names ...string) error {
	_, err := s.exec(ctx, `DELETE FROM store_values WHERE space = ? AND name IN (SELECT value FROM json_each(?))`, space, list(names))
	return err
}

func (s *sqliteStore) Index(ctx context.Context, space, index, member string, score int64) error {
	_, err := s.exec(ctx, `INSERT OR REPLACE INTO store_members VALUES (?, ?, ?, ?)`, space, index, member, score)
	return err
}

func (s *sqliteStore) Unindex(ctx context.Context, space, index string, members ...string) error {
	_, err := s.exec(ctx, `DELETE FROM store_members
		WHERE space = ? AND name = ? AND member IN (SELECT value FROM json_each(?))`, space, index, list(members))
	return err
}

func (s *sqliteStore) Range(ctx context.Context, space, index string, below int64, limit int) ([]Entry, error) {
	if limit <= 0 {
		limit = -1
	}
	var entries []Entry
	err := s.query(ctx, func(rows *sql.Rows) error {
		var e Entry
		err := rows.Scan(&e.Member, &e.Score)
		entries = append(entries, e)
		return err
	}, `SELECT member, score FROM store_members WHERE space = ? AND name = ? AND score < ?
		ORDER BY score DESC, member DESC LIMIT ?`, space, index, below, limit)
	return entries, err
}

func (s *sqliteStore) Purge(ctx context.Context, space string) error {
	if _, err := s.exec(ctx, `DELETE FROM store_values WHERE space = ?`, space); err != nil {
		return err
	}
	_, err := s.exec(ctx, `DELETE FROM store_members WHERE space = ?`, space)
	return err
}

// Space knows no limit but that of data_dir.
func (*sqliteStore) Space(context.Context) (disk.Space, error) { return disk.Space{}, nil }

func (s *sqliteStore) Ping(ctx context.Context) error {
	_, err := s.Get(ctx, "", "format")
	return err
}

func (s *sqliteStore) Close() error { return s.db.Close() }

// begin readies the tables. The context that it returns cannot be cancelled:
// statements are short, and interrupting one would cost the connection.
func (s *sqliteStore) begin(ctx context.Context) (context.Context, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx = context.WithoutCancel(ctx)
	if !s.ready.Load() {
		if _, err := s.db.ExecContext(ctx, schema); err != nil {
			return nil, unavailable(ctx, err)
		}
		s.ready.Store(true)
	}
	return ctx, nil
}

// exec reports whether the statement changed any row.
func (s *sqliteStore) exec(ctx context.Context, statement string, args ...any) (bool, error) {
	ctx, err := s.begin(ctx)
	if err != nil {
		return false, err
	}
	if s.writes.Add(1)%sweepEvery == 1 {
		s.sweep(ctx)
	}
	result, err := s.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, unavailable(ctx, err)
	}
	changed, err := result.RowsAffected()
	return changed > 0, unavailable(ctx, err)
}

// sweep removes more values than were written since the last time, so it keeps
// up. Readers ignore expired rows, so its failure costs only space.
func (s *sqliteStore) sweep(ctx context.Context) {
	_, _ = s.db.ExecContext(ctx, `DELETE FROM store_values
		WHERE rowid IN (SELECT rowid FROM store_values WHERE expires <= ? LIMIT ?)`, now(), 4*sweepEvery)
}

func (s *sqliteStore) query(ctx context.Context, scan func(*sql.Rows) error, statement string, args ...any) error {
	ctx, err := s.begin(ctx)
	if err != nil {
		return err
	}
	rows, err := s.db.QueryContext(ctx, statement, args...)
	if err != nil {
		return unavailable(ctx, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return unavailable(ctx, err)
		}
	}
	return unavailable(ctx, rows.Err())
}

// list passes any number of names as one parameter, for json_each.
func list(names []string) string {
	data, _ := json.Marshal(append([]string{}, names...))
	return string(data)
}

func now() int64 { return time.Now().UnixMilli() }

func expiry(ttl time.Duration) int64 {
	if ttl <= 0 {
		return math.MaxInt64
	}
	return now() + milliseconds(ttl)
}

// milliseconds rounds up, so that a short ttl does not become for ever.
func milliseconds(ttl time.Duration) int64 { return max(ttl+time.Millisecond-1, 0).Milliseconds() }
