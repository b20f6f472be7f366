package budgets

import (
	"context"
	_ "embed" // the scripts
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewRedis returns a ledger in Redis, which may be down at the moment. Give the
// client ContextTimeoutEnabled, so that a silent server is given up on in time.
func NewRedis(client redis.UniversalClient) *Ledger {
	return newLedger(newRedisBook(client)).start()
}

var (
	//go:embed redis_open.lua
	openSource string
	//go:embed redis_move.lua
	moveSource string
	//go:embed redis_credit.lua
	creditSource string

	openScript   = redis.NewScript(openSource)
	moveScript   = redis.NewScript(moveSource)
	creditScript = redis.NewScript(creditSource)
)

// A redisBook keeps these for each key and each team, all in one hash slot:
//
//	open          sorted set: leases by deadline
//	lapsed        sorted set: leases by the time at which they were charged
//	counter:NAME  hash: used, spent, credit
//	credits       sorted set: credits by time
//	report:DAY    hash: COLUMN:TALLY:MODEL to a total, where TALLY ends in the tags
//	calls:DAY     sorted set: rows by time, until they are archived
type redisBook struct {
	client    redis.UniversalClient
	scripts   *batcher
	announced announcements
}

func newRedisBook(client redis.UniversalClient) *redisBook {
	return &redisBook{client: client, scripts: newBatcher(client)}
}

// redisPrefix starts the names of a key's records. Escaping keeps a key from
// closing the braces, which choose the hash slot.
func redisPrefix(key string) string { return "toolgate:{@" + url.QueryEscape(key) + "}:ledger:" }

func (b *redisBook) open(ctx context.Context, now time.Time, leases []*lease) (opened, error) {
	first := leases[0]
	if err := b.announce(ctx, now, first.key, first.Day); err != nil {
		return opened{}, err
	}
	prefix := redisPrefix(first.key)
	keys := append(make([]string, 0, len(first.Postings)+2), prefix+"open")
	args := append(make([]any, 0, 3*len(first.Postings)+7), now.UnixMilli(), now.Add(leaseTerm).UnixMilli())
	for _, l := range leases {
		for _, c := range l.Postings {
			keys, args = append(keys, prefix+"counter:"+c.Counter), append(args, c.room, c.Amount, timeToLive(c, now))
		}
	}
	for _, l := range leases {
		args = append(args, l.record)
	}
	reply, err := b.scripts.run(ctx, openScript, keys, args)
	if err != nil {
		b.announced.forget() // Redis may come back empty
		return opened{}, markDoubtful(err)
	}
	verdict, before, _ := strings.Cut(reply, " ")
	counters, err := parseCounters(before, len(keys)-1)
	return opened{ok: verdict == "ok", overdue: verdict == "overdue", counters: counters}, err
}

// timeToLive is that of a posting's counter, in milliseconds, or 0 for ever.
func timeToLive(c posting, now time.Time) int64 {
	if c.resetsAt.IsZero() {
		return 0
	}
	return (c.resetsAt.Sub(now) + counterGrace).Milliseconds()
}

// markDoubtful marks a failure unless it is sure that the command had no effect.
func markDoubtful(err error) error {
	netErr, isNet := errors.AsType[*net.OpError](err)
	if _, refused := errors.AsType[redis.Error](err); refused || isNet && netErr.Op == "dial" {
		return err
	}
	return doubtfulError{err}
}

func (b *redisBook) move(ctx context.Context, now time.Time, m move) ([]counter, bool, error) {
	l, prefix := m.lease, redisPrefix(m.lease.key)
	set := "open"
	if m.from == stateLapsed {
		set = "lapsed"
	}
	keys := append(make([]string, 0, len(l.Postings)+4), prefix+set, prefix+"lapsed", prefix+"report:"+l.Day, prefix+"calls:"+l.Day)
	args := append(make([]any, 0, 2*(len(l.Postings)+columns)+6), l.record, "", reportKeep.Milliseconds(), lapsedKeep.Milliseconds(), l.At, "")
	if m.to == stateLapsed {
		args[1] = now.UnixMilli()
	}
	if m.row != nil {
		args[5] = m.row.record
	}
	for i, c := range l.Postings {
		keys, args = append(keys, prefix+"counter:"+c.Counter), append(args, m.deltas[i].used, m.deltas[i].spent)
	}
	for _, e := range m.report {
		for column, n := range e.totals {
			if n != 0 {
				args = append(args, reportField(column, "", e.line), n)
			}
		}
	}
	reply, err := b.scripts.run(ctx, moveScript, keys, args)
	if errors.Is(err, redis.Nil) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	counters, err := parseCounters(reply, len(l.Postings))
	return counters, err == nil, err
}

func (b *redisBook) renew(ctx context.Context, now time.Time, leases []*lease) error {
	deadline := float64(now.Add(leaseTerm).UnixMilli())
	_, err := b.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, l := range leases {
			pipe.ZAddXX(ctx, redisPrefix(l.key)+"open", redis.Z{Score: deadline, Member: l.record})
		}
		return nil
	})
	return err
}

func (b *redisBook) overdue(ctx context.Context, now time.Time, keys []string) ([]*lease, error) {
	if err := b.checkFormat(ctx); err != nil {
		return nil, err
	}
	due := &redis.ZRangeBy{Min: "-inf", Max: strconv.FormatInt(now.UnixMilli(), 10), Count: lapsedBatch}
	replies, err := pipelined(ctx, b.client, keys, func(pipe redis.Pipeliner, key string) *redis.StringSliceCmd {
		return pipe.ZRangeByScore(ctx, redisPrefix(key)+"open", due)
	})
	if err != nil {
		return nil, err
	}
	var leases []*lease
	for i, reply := range replies {
		for _, record := range reply.Val() {
			l, err := decodeLease(keys[i], record)
			if err != nil {
				return nil, err
			}
			leases = append(leases, l)
		}
	}
	return leases, nil
}

func (b *redisBook) counters(ctx context.Context, names []counterName) ([]counter, error) {
	replies, err := pipelined(ctx, b.client, names, func(pipe redis.Pipeliner, c counterName) *redis.SliceCmd {
		return pipe.HMGet(ctx, redisPrefix(c.key)+"counter:"+c.name, "used", "spent", "credit")
	})
	if err != nil {
		return nil, err
	}
	var words []string
	for _, reply := range replies {
		for _, value := range reply.Val() {
			text, present := value.(string)
			if !present {
				text = "0"
			}
			words = append(words, text)
		}
	}
	return parseCounters(strings.Join(words, " "), len(names))
}

func (b *redisBook) credit(ctx context.Context, now time.Time, key string, postings []posting, record string) error {
	if err := b.checkFormat(ctx); err != nil {
		return err
	}
	prefix := redisPrefix(key)
	keys, args := []string{prefix + "credits"}, []any{now.UnixMilli(), record, reportKeep.Milliseconds()}
	for _, c := range postings {
		keys, args = append(keys, prefix+"counter:"+c.Counter), append(args, c.Amount, timeToLive(c, now))
	}
	_, err := b.scripts.run(ctx, creditScript, keys, args)
	return err
}

func (b *redisBook) credits(ctx context.Context, key string, since time.Time) ([]string, error) {
	return b.client.ZRevRangeByScore(ctx, redisPrefix(key)+"credits", &redis.ZRangeBy{Min: strconv.FormatInt(since.UnixMilli(), 10), Max: "+inf"}).Result()
}

func (b *redisBook) close() error {
	b.scripts.close()
	return nil
}

// parseCounters reads three words for each of n counters: used, spent and credit.
func parseCounters(words string, n int) ([]counter, error) {
	counters := make([]counter, n)
	for i := range counters {
		for _, into := range [...]*int64{&counters[i].used, &counters[i].spent, &counters[i].credit} {
			word, rest, _ := strings.Cut(words, " ")
			value, err := strconv.ParseInt(word, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("a counter is damaged: %w", err)
			}
			*into, words = value, rest
		}
	}
	if words != "" {
		return nil, errors.New("a counter is damaged: it has a space")
	}
	return counters, nil
}

// pipelined sends one command for each item, all in one round trip.
func pipelined[T, Reply any](ctx context.Context, client redis.UniversalClient, items []T, command func(redis.Pipeliner, T) Reply) ([]Reply, error) {
	replies := make([]Reply, len(items))
	_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i, item := range items {
			replies[i] = command(pipe, item)
		}
		return nil
	})
	return replies, err
}
