package budgets

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Credit is room that an operator gives, in the windows that are open at the
// time. What was spent stays as it is, so that budgets and report still agree.
type Credit struct {
	Unit     Unit      `json:"unit"`
	Amount   int64     `json:"amount"`
	Team     string    `json:"team,omitempty"` // which of the account's teams gets it; none: its key
	EachUser bool      `json:"each,omitempty"` // it goes to the user's limits, not to the shared ones
	User     string    `json:"user,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	By       string    `json:"by,omitempty"`
	Time     time.Time `json:"time"` // set by the ledger, as is ID
	ID       string    `json:"id"`
}

// ErrNothingToCredit says that an account has no limit of the kind that a credit is for.
var ErrNothingToCredit = errors.New("there is no budget that this credit would raise")

// Credit raises the account's limits of c's kind until their windows end, and
// returns c as it is on record.
func (l *Ledger) Credit(_ context.Context, account Account, c Credit) (Credit, error) {
	if c.Amount <= 0 || c.Amount > int64(maxCost) {
		return c, fmt.Errorf("budgets: a credit of %s is out of range", c.Unit.format(c.Amount))
	}
	now := l.now()
	c.Time, c.ID, account.User = now.UTC(), l.newID(), c.User
	var postings []posting
	for _, b := range account.untouched(now) {
		raise := posting{Counter: account.counter(b.Limit, b.ResetsAt), Amount: c.Amount, resetsAt: b.ResetsAt}
		if b.Team == c.Team && b.Unit == c.Unit && b.EachUser == c.EachUser && !slices.Contains(postings, raise) {
			postings = append(postings, raise)
		}
	}
	if len(postings) == 0 {
		return c, ErrNothingToCredit
	}
	if err := l.book.credit(l.step(), now, creditKey(account.Key, c.Team), postings, encode(c)); err != nil {
		return c, unavailable(err)
	}
	return c, nil
}

// Credits lists the last 400 days' credits of a team, or with none of a key, the latest first.
func (l *Ledger) Credits(ctx context.Context, key, team string) ([]Credit, error) {
	records, err := l.book.credits(ctx, creditKey(key, team), l.now().Add(-reportKeep))
	if err != nil {
		return nil, unavailable(err)
	}
	credits := make([]Credit, len(records))
	for i, record := range records {
		if err := json.Unmarshal([]byte(record), &credits[i]); err != nil {
			return nil, unavailable(fmt.Errorf("a credit is damaged: %w", err))
		}
	}
	return credits, nil
}

func creditKey(key, team string) string {
	if team != "" {
		return teamKey(team)
	}
	return key
}
