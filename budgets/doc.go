// Package budgets holds money before it is spent.
//
// Every call to a model first reserves its worst case, against all the limits of
// its key and of the key's teams, and afterwards settles for what it really cost:
//
//	request := ledger.Begin(account)
//	defer request.End()
//
//	hold, err := request.Reserve(ctx, call)
//	if err != nil {
//		return err
//	}
//	usage := askModel(hold.MaxOutput)
//	cost := hold.Settle(ctx, usage)
//
// So spend stays within every limit, however many calls and processes race, as
// long as no call uses more input than it declared or more output than it was
// allowed. A hold is a lease. If its owner dies it is charged in full, as an
// estimate; if the owner was only cut off, its settle puts that right.
//
// A [Ledger] lives in Redis or in SQLite. It sums spend by key, user, team and
// label, and given an [Archive] it keeps a row for each call.
//
// A [Catalogue] knows the prices.
package budgets
