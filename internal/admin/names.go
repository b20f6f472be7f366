package admin

import (
	"context"
	"slices"

	"toolgate/budgets"
)

// withUserNames adds the column user_name to sums by user, if any user has a name.
func (s server) withUserNames(ctx context.Context, columns []column[budgets.Sum], query budgets.Query, by []string) ([]column[budgets.Sum], error) {
	key, user := slices.Index(by, "key"), slices.Index(by, "user")
	if user < 0 {
		return columns, nil
	}
	pairs, err := s.Ledger.SumBy(ctx, query, "key", "user")
	nameOf, underAnyKey := s.userNames(ctx), map[string]string{}
	for _, pair := range pairs {
		if name := nameOf(pair.Values[0], pair.Values[1]); name != "" {
			underAnyKey[pair.Values[1]] = name
		}
	}
	if len(underAnyKey) == 0 {
		return columns, err
	}
	return append(columns, column[budgets.Sum]{"user_name", func(sum budgets.Sum) any {
		if key < 0 {
			return underAnyKey[sum.Values[user]]
		}
		return nameOf(sum.Values[key], sum.Values[user])
	}}), nil
}

// callColumnsWithNames is callColumns and user_name.
func (s server) callColumnsWithNames(ctx context.Context) []column[budgets.Row] {
	nameOf := s.userNames(ctx)
	return append(slices.Clip(callColumns), column[budgets.Row]{"user_name", func(r budgets.Row) any { return nameOf(r.Key, r.User) }})
}

// userNames returns a function that knows the names for one report. They come with sessions.
func (s server) userNames(ctx context.Context) func(key, user string) string {
	if s.Sessions == nil {
		return func(string, string) string { return "" }
	}
	return s.Sessions.Names.Reader(ctx)
}
