package store

import "context"

type urgentKey struct{}

// Urgent marks work that must succeed in a full store because it is the way out
// of one, such as pausing and deleting. Its small writes may pass Redis's maxmemory.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

func isUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }
