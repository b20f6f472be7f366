package store

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/disk"
)

// Space is that of the fullest master.
func (s redisStore) Space(ctx context.Context) (disk.Space, error) {
	var mu sync.Mutex
	var least disk.Space
	err := s.eachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx, "memory")
		if _, refused := errors.AsType[redis.Error](info.Err()); refused {
			return nil // some hosts forbid INFO
		}
		number := func(name string) int64 {
			n, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64)
			return n
		}
		total := number("maxmemory")
		free := max(total-number("used_memory")+number("mem_not_counted_for_evict"), 0)
		mu.Lock()
		defer mu.Unlock()
		if total > 0 && (least.Total == 0 || free < least.Free) {
			least = disk.Space{Free: free, Total: total}
		}
		return info.Err()
	})
	return least, unavailable(ctx, err)
}

func (s redisStore) Purge(ctx context.Context, space string) error {
	return unavailable(ctx, s.eachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		for cursor := uint64(0); ; {
			keys, next, err := master.Scan(ctx, cursor, prefix(space)+"[vi]:*", 1000).Result()
			if len(keys) > 0 {
				err = master.Unlink(ctx, keys...).Err()
			}
			if err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	}))
}

func (s redisStore) eachMaster(ctx context.Context, do func(context.Context, *redis.Client) error) error {
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		return client.ForEachMaster(ctx, do)
	case *redis.Client:
		return do(ctx, client)
	}
	return errors.New("this kind of Redis client is not supported")
}
