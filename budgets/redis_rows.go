package budgets

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"
)

func redisRows(key, day string) string { return redisPrefix(key) + "calls:" + day }

func (b *redisBook) rows(ctx context.Context, day string, limit int) ([]*row, error) {
	keys, err := b.keys(ctx, []string{day})
	if err != nil {
		return nil, err
	}
	counts, err := pipelined(ctx, b.client, keys, func(pipe redis.Pipeliner, key string) *redis.IntCmd {
		return pipe.ZCard(ctx, redisRows(key, day))
	})
	if err != nil {
		return nil, err
	}
	type portion struct {
		key  string
		rows int64
	}
	var portions []portion
	left := int64(limit)
	for i, count := range counts {
		if n := min(count.Val(), left); n > 0 {
			portions, left = append(portions, portion{keys[i], n}), left-n
		}
	}
	spare := left / int64(len(portions)+1) // rows that came since may sort before those that were counted
	replies, err := pipelined(ctx, b.client, portions, func(pipe redis.Pipeliner, p portion) *redis.StringSliceCmd {
		return pipe.ZRange(ctx, redisRows(p.key, day), 0, p.rows-1+spare)
	})
	if err != nil {
		return nil, err
	}
	var records []string
	for _, reply := range replies {
		records = append(records, reply.Val()...)
	}
	return decodeRows(records)
}

func (b *redisBook) dropRows(ctx context.Context, day string, rows []*row) error {
	records := map[string][]any{}
	for _, r := range rows {
		records[r.Key] = append(records[r.Key], r.record)
	}
	_, err := pipelined(ctx, b.client, slices.Collect(maps.Keys(records)), func(pipe redis.Pipeliner, key string) *redis.IntCmd {
		return pipe.ZRem(ctx, redisRows(key, day), records[key]...)
	})
	return err
}
