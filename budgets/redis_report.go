package budgets

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// These belong to no key: the format version, and for each day the set of keys that were used.
const (
	redisFormat    = "toolgate:{@}:ledger:format"
	redisKeysOfDay = "toolgate:{@}:ledger:keys:"
)

func (b *redisBook) checkFormat(ctx context.Context) error {
	pipe := b.client.Pipeline()
	pipe.SetNX(ctx, redisFormat, formatVersion, 0)
	stored := pipe.Get(ctx, redisFormat)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	found, err := stored.Int()
	if err == nil && found > formatVersion {
		return newerFormat(found)
	}
	return err
}

// announce lists a key under a day, so that the report finds it. The list is in
// another hash slot than the key, and so cannot be kept by the key's scripts.
func (b *redisBook) announce(ctx context.Context, now time.Time, key, day string) error {
	at := line{day: day, key: key}
	if b.announced.has(at, now) {
		return nil
	}
	if err := b.checkFormat(ctx); err != nil {
		return err
	}
	pipe := b.client.Pipeline()
	listKey(ctx, pipe, at)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	b.announced.add(at, now)
	return nil
}

func listKey(ctx context.Context, pipe redis.Pipeliner, at line) {
	pipe.SAdd(ctx, redisKeysOfDay+at.day, at.key)
	pipe.PExpire(ctx, redisKeysOfDay+at.day, reportKeep)
}

// announcements remembers for a few minutes which keys are listed.
type announcements struct {
	mu    sync.Mutex
	set   map[line]bool
	until time.Time
}

func (a *announcements) has(at line, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.set[at] && !now.After(a.until)
}

func (a *announcements) add(at line, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now.After(a.until) {
		a.set, a.until = map[line]bool{}, now.Add(5*time.Minute)
	}
	a.set[at] = true
}

func (a *announcements) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.set)
}

func reportField(column int, tally string, at line) string {
	return strconv.Itoa(column) + ":" + tally + string(at.tags) + ":" + at.model
}

// putTotals sets the columns that are not zero. A tally's never go back to it.
func putTotals(ctx context.Context, pipe redis.Pipeliner, tally string, at line, t totals) {
	fields := make([]any, 0, 2*columns)
	for column, n := range t {
		if n != 0 || column == colCalls {
			fields = append(fields, reportField(column, tally, at), n)
		}
	}
	pipe.HSet(ctx, redisReport(at), fields...)
	pipe.PExpire(ctx, redisReport(at), reportKeep)
}

func redisReport(at line) string { return redisPrefix(at.key) + "report:" + at.day }

func (b *redisBook) putTallies(ctx context.Context, tallies []tally) error {
	if err := b.checkFormat(ctx); err != nil {
		return err
	}
	pipe := b.client.Pipeline()
	for _, t := range tallies {
		listKey(ctx, pipe, t.line)
		putTotals(ctx, pipe, t.id, t.line, t.totals)
		if len(t.rows) > 0 {
			members := make([]redis.Z, len(t.rows))
			for i, r := range t.rows {
				members[i] = redis.Z{Score: float64(r.At), Member: r.record}
			}
			pipe.ZAdd(ctx, redisRows(t.line.key, t.line.day), members...)
			pipe.PExpire(ctx, redisRows(t.line.key, t.line.day), reportKeep)
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

func (b *redisBook) replaceReport(ctx context.Context, _ string, lines sums) error {
	byKey := map[string]redis.Pipeliner{}
	for at, t := range lines {
		if byKey[at.key] == nil {
			byKey[at.key] = b.client.TxPipeline()
			byKey[at.key].Unlink(ctx, redisReport(at))
		}
		putTotals(ctx, byKey[at.key], "", at, t)
	}
	for _, pipe := range byKey {
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// listed gives a line, without a model, for each key that was used on each of the days.
func (b *redisBook) listed(ctx context.Context, days []string) ([]line, error) {
	if err := b.checkFormat(ctx); err != nil {
		return nil, err
	}
	replies, err := pipelined(ctx, b.client, days, func(pipe redis.Pipeliner, day string) *redis.StringSliceCmd {
		return pipe.SMembers(ctx, redisKeysOfDay+day)
	})
	var lines []line
	for i, reply := range replies {
		for _, key := range reply.Val() {
			lines = append(lines, line{day: days[i], key: key})
		}
	}
	return lines, err
}

func (b *redisBook) keys(ctx context.Context, days []string) ([]string, error) {
	lines, err := b.listed(ctx, days)
	keys := make([]string, len(lines))
	for i, at := range lines {
		keys[i] = at.key
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}

func (b *redisBook) report(ctx context.Context, days []string, add func(line, totals)) error {
	lines, err := b.listed(ctx, days)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(lines, batchSize) {
		replies, err := pipelined(ctx, b.client, batch, func(pipe redis.Pipeliner, at line) *redis.MapStringStringCmd {
			return pipe.HGetAll(ctx, redisReport(at))
		})
		if err != nil {
			return err
		}
		for i, reply := range replies {
			if err := parseReport(batch[i], reply.Val(), add); err != nil {
				return err
			}
		}
	}
	return nil
}

func parseReport(at line, fields map[string]string, add func(line, totals)) error {
	for field, value := range fields {
		parts := strings.SplitN(field, ":", 3)
		column, columnErr := strconv.ParseUint(parts[0], 10, 8)
		n, valueErr := strconv.ParseInt(value, 10, 64)
		if len(parts) != 3 || columnErr != nil || column >= columns || valueErr != nil {
			return fmt.Errorf("the report of the key %q for %s is damaged at %q", at.key, at.day, field)
		}
		var t totals
		t[column], at.tags, at.model = n, tagsOfTally(parts[1]), parts[2]
		add(at, t)
	}
	return nil
}
