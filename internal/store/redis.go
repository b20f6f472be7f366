package store

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

type redisStore struct{ client redis.UniversalClient }

// NewRedis returns a store in the Redis that client talks to.
func NewRedis(client redis.UniversalClient) Store { return redisStore{client} }

// prefix starts the Redis keys of a space. The braces choose the hash slot;
// they must not be empty, and escaping keeps a space from closing them.
func prefix(space string) string { return "toolgate:{@" + url.QueryEscape(space) + "}:" }

func valueKeys(space string, names ...string) []string {
	start := prefix(space) + "v:"
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = start + name
	}
	return keys
}

func indexKey(space, index string) string { return prefix(space) + "i:" + index }

func channel(topic string) string { return "toolgate:" + topic }

func (s redisStore) Get(ctx context.Context, space string, names ...string) ([][]byte, error) {
	values := make([][]byte, len(names))
	if len(names) == 0 {
		return values, nil
	}
	replies, err := s.client.MGet(ctx, valueKeys(space, names...)...).Result()
	for i, reply := range replies {
		if text, ok := reply.(string); ok {
			values[i] = []byte(text)
		}
	}
	return values, unavailable(ctx, err)
}

// A full Redis refuses a script only at its first write, and never one that frees
// memory. So each urgent script begins by removing what it is about to write.
var (
	urgentPut = redis.NewScript(`
redis.call('DEL', KEYS[1])
if ARGV[2] == '0' then return redis.call('SET', KEYS[1], ARGV[1]) end
return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])`)
	urgentIndex = redis.NewScript(`
redis.call('ZREM', KEYS[1], ARGV[1])
return redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])`)
)

func (s redisStore) Put(ctx context.Context, space, name string, value []byte, ttl time.Duration) error {
	if isUrgent(ctx) {
		return unavailable(ctx, urgentPut.Run(ctx, s.client, valueKeys(space, name), value, milliseconds(ttl)).Err())
	}
	ttl = time.Duration(milliseconds(ttl)) * time.Millisecond
	return unavailable(ctx, s.client.Set(ctx, valueKeys(space, name)[0], value, ttl).Err())
}

var swapScript = redis.NewScript(`
local had, old, has, next, ttl, urgent = ARGV[1] == '1', ARGV[2], ARGV[3] == '1', ARGV[4], ARGV[5], ARGV[6] == '1'
if redis.call('GET', KEYS[1]) ~= (had and old) then return 0 end
if urgent or not has then redis.call('DEL', KEYS[1]) end
if not has then return 1
elseif ttl == '0' then redis.call('SET', KEYS[1], next)
else redis.call('SET', KEYS[1], next, 'PX', ttl) end
return 1`)

func (s redisStore) Swap(ctx context.Context, space, name string, old, next []byte, ttl time.Duration) (bool, error) {
	swapped, err := swapScript.Run(ctx, s.client, valueKeys(space, name), old != nil, old, next != nil, next, milliseconds(ttl), isUrgent(ctx)).Bool()
	return swapped, unavailable(ctx, err)
}

func (s redisStore) Touch(ctx context.Context, space string, ttl time.Duration, names ...string) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range valueKeys(space, names...) {
			if ttl > 0 {
				pipe.PExpire(ctx, key, max(ttl, time.Millisecond))
			} else {
				pipe.Persist(ctx, key)
			}
		}
		return nil
	})
	return unavailable(ctx, err)
}

func (s redisStore) Delete(ctx context.Context, space string, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	return unavailable(ctx, s.client.Del(ctx, valueKeys(space, names...)...).Err())
}

func (s redisStore) Index(ctx context.Context, space, index, member string, score int64) error {
	if isUrgent(ctx) {
		return unavailable(ctx, urgentIndex.Run(ctx, s.client, []string{indexKey(space, index)}, member, score).Err())
	}
	return unavailable(ctx, s.client.ZAdd(ctx, indexKey(space, index), redis.Z{Member: member, Score: float64(score)}).Err())
}

func (s redisStore) Unindex(ctx context.Context, space, index string, members ...string) error {
	if len(members) == 0 {
		return nil
	}
	return unavailable(ctx, s.client.ZRem(ctx, indexKey(space, index), members).Err())
}

func (s redisStore) Range(ctx context.Context, space, index string, below int64, limit int) ([]Entry, error) {
	members, err := s.client.ZRevRangeByScoreWithScores(ctx, indexKey(space, index), &redis.ZRangeBy{
		Min: "-inf", Max: "(" + strconv.FormatInt(below, 10), Count: int64(max(limit, 0)),
	}).Result()
	var entries []Entry
	for _, z := range members {
		member, _ := z.Member.(string)
		entries = append(entries, Entry{member, int64(z.Score)})
	}
	return entries, unavailable(ctx, err)
}

func (s redisStore) Publish(ctx context.Context, topic string, payload []byte) error {
	return unavailable(ctx, s.client.Publish(ctx, channel(topic), payload).Err())
}

func (s redisStore) Subscribe(ctx context.Context, topic string) <-chan []byte {
	subscription := s.client.Subscribe(ctx, channel(topic))
	// Wait for the confirmation, so that what is published from now on arrives.
	// If Redis is down, the client subscribes by itself once it is back.
	_, _ = subscription.ReceiveTimeout(ctx, replyTimeout)
	context.AfterFunc(ctx, func() { subscription.Close() })
	subscriber := make(chan []byte, backlog)
	go func() {
		defer close(subscriber)
		for message := range subscription.Channel() {
			offer(subscriber, []byte(message.Payload))
		}
	}()
	return subscriber
}

func (s redisStore) Ping(ctx context.Context) error {
	return unavailable(ctx, s.client.Ping(ctx).Err())
}

func (s redisStore) Close() error { return s.client.Close() }
