package budgets

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
)

// A sqliteConn runs transactions on one connection, with statements that are
// prepared once. A sql.Tx would start a goroutine for each, and rebind them.
type sqliteConn struct {
	turn       chan struct{} // a lock that can be waited for with a context
	joining    chan joiner   // read by the write that has the turn
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

func newSQLiteConn(db *sql.DB) (*sqliteConn, error) {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	return &sqliteConn{turn: make(chan struct{}, 1), joining: make(chan joiner), conn: conn, statements: map[string]*sql.Stmt{}}, nil
}

// migrate refuses a newer format, and else creates what is missing.
func (c *sqliteConn) migrate(schema string) error {
	ctx := context.Background()
	var found int
	if err := c.conn.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&found); err != nil {
		return err
	}
	if found > formatVersion {
		return newerFormat(found)
	}
	_, err := c.conn.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", schema, formatVersion))
	return err
}

// transact commits what work does, unless one of its statements fails. Only the
// wait for its turn heeds ctx.
func (c *sqliteConn) transact(ctx context.Context, work func(*sqliteTx)) error {
	select {
	case c.turn <- struct{}{}:
		return c.commit(work)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A joiner is a write that is done in another's transaction.
type joiner struct {
	work      func(*sqliteTx)
	committed chan error
}

// write is transact for short work that fails only when the database does. Writes
// that wait at the same time share one commit, which is most of what each costs.
func (c *sqliteConn) write(ctx context.Context, work func(*sqliteTx)) error {
	own := joiner{work, make(chan error, 1)}
	select {
	case c.joining <- own:
		return <-own.committed
	case c.turn <- struct{}{}:
		return c.commitWithWaiting(work)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *sqliteConn) commitWithWaiting(work func(*sqliteTx)) error {
	runtime.Gosched() // requests that are ready to run get as far as their own writes
	var joined []joiner
	err := c.commit(func(tx *sqliteTx) {
		work(tx)
		for len(joined) < maxBatch {
			select {
			case j := <-c.joining:
				joined = append(joined, j)
				j.work(tx)
			default:
				return
			}
		}
	})
	for _, j := range joined {
		j.committed <- err
	}
	return err
}

// commit runs work as one transaction, and gives up the turn.
func (c *sqliteConn) commit(work func(*sqliteTx)) error {
	defer func() { <-c.turn }()
	tx := &sqliteTx{conn: c}
	tx.exec(`BEGIN IMMEDIATE`)
	work(tx)
	tx.exec(`COMMIT`)
	if tx.err != nil {
		(&sqliteTx{conn: c}).exec(`ROLLBACK`)
	}
	return tx.err
}

// texts returns the only column of a query.
func (c *sqliteConn) texts(ctx context.Context, query string, args ...any) (texts []string, err error) {
	err = c.transact(ctx, func(tx *sqliteTx) {
		var text string
		tx.rows(query, args, []any{&text}, func() error {
			texts = append(texts, text)
			return nil
		})
	})
	return texts, err
}

func (c *sqliteConn) close() error {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	for _, statement := range c.statements {
		_ = statement.Close()
	}
	if err := c.conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}

// A sqliteTx remembers its first error, and does nothing after it.
type sqliteTx struct {
	conn *sqliteConn
	err  error
}

// prepared returns the statement for query, or nil after an error.
func (tx *sqliteTx) prepared(query string) *sql.Stmt {
	if tx.err != nil {
		return nil
	}
	statement := tx.conn.statements[query]
	if statement == nil {
		if statement, tx.err = tx.conn.conn.PrepareContext(context.Background(), query); tx.err != nil {
			return nil
		}
		tx.conn.statements[query] = statement
	}
	return statement
}

// exec reports whether the statement changed a row.
func (tx *sqliteTx) exec(query string, args ...any) bool {
	statement := tx.prepared(query)
	if statement == nil {
		return false
	}
	var result sql.Result
	if result, tx.err = statement.Exec(args...); tx.err != nil {
		return false
	}
	var changed int64
	changed, tx.err = result.RowsAffected()
	return changed > 0
}

// row scans the query's only row, if it has one.
func (tx *sqliteTx) row(query string, args []any, into ...any) {
	tx.rows(query, args, into, func() error { return nil })
}

// rows scans each row into the same variables, and calls visit.
func (tx *sqliteTx) rows(query string, args, into []any, visit func() error) {
	statement := tx.prepared(query)
	if statement == nil {
		return
	}
	var rows *sql.Rows
	if rows, tx.err = statement.Query(args...); tx.err != nil {
		return
	}
	defer rows.Close()
	for tx.err == nil && rows.Next() {
		if tx.err = rows.Scan(into...); tx.err == nil {
			tx.err = visit()
		}
	}
	if tx.err == nil {
		tx.err = rows.Err()
	}
}
