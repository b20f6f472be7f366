package budgets

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"
)

// maxBatch is the most writes in one round trip to Redis, or one commit in SQLite.
const maxBatch = 256

// A batcher sends the scripts that arrive during one round trip together in the
// next. None waits for company, yet under load most share their system calls,
// which are most of what a script costs, here and in Redis.
type batcher struct {
	client redis.UniversalClient
	queue  chan *scriptRun // nil if scripts go one by one
	stop   context.CancelFunc
	sender sync.WaitGroup
}

type scriptRun struct {
	ctx    context.Context
	script *redis.Script
	keys   []string
	args   []any
	reply  chan *redis.Cmd
}

func newBatcher(client redis.UniversalClient) *batcher {
	ctx, stop := context.WithCancel(context.Background())
	b := &batcher{client: client, stop: stop}
	// In a cluster, one silent shard would hold up the scripts for all others.
	if _, oneServer := client.(*redis.Client); oneServer {
		b.queue = make(chan *scriptRun, maxBatch)
		b.sender.Go(func() { b.sendUntil(ctx) })
	}
	return b
}

func (b *batcher) close() {
	b.stop()
	b.sender.Wait()
}

// run returns the script's reply, which must be a string. ctx must end by its
// deadline alone, because other callers' scripts may be sent under it.
func (b *batcher) run(ctx context.Context, script *redis.Script, keys []string, args []any) (string, error) {
	if b.queue != nil {
		reply, err := b.await(&scriptRun{ctx, script, keys, args, make(chan *redis.Cmd, 1)})
		if err == nil || !redis.HasErrorPrefix(err, "NOSCRIPT") {
			return reply, err
		}
	}
	return script.Run(ctx, b.client, keys, args...).Text()
}

func (b *batcher) await(r *scriptRun) (string, error) {
	select {
	case b.queue <- r:
	case <-r.ctx.Done():
		return "", context.Cause(r.ctx)
	}
	select {
	case cmd := <-r.reply:
		return cmd.Text()
	case <-r.ctx.Done():
		return "", context.Cause(r.ctx)
	}
}

func (b *batcher) sendUntil(ctx context.Context) {
	batch := make([]*scriptRun, 0, maxBatch)
	for {
		select {
		case first := <-b.queue:
			batch = append(batch[:0], first)
		case <-ctx.Done():
			return
		}
		runtime.Gosched() // requests that are ready to run get as far as their own scripts
		for len(b.queue) > 0 && len(batch) < maxBatch {
			batch = append(batch, <-b.queue)
		}
		b.send(slices.DeleteFunc(batch, func(r *scriptRun) bool { return r.ctx.Err() != nil }))
	}
}

// send lasts no longer than the newest of its callers would wait.
func (b *batcher) send(batch []*scriptRun) {
	if len(batch) == 0 {
		return
	}
	ctx := batch[len(batch)-1].ctx
	// A failure is also in each command's own reply.
	replies, _ := pipelined(ctx, b.client, batch, func(pipe redis.Pipeliner, r *scriptRun) *redis.Cmd {
		return r.script.EvalSha(ctx, pipe, r.keys, r.args...)
	})
	for i, r := range batch {
		r.reply <- replies[i]
	}
}
