package run

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/session"
)

var seeds = flag.Int("seeds", 24, "how many storms the property test plays")

// A storm is a client that sends one request until it is answered, while its
// connections break, replicas crash and stall, and the stores and the model fail.
// Its seed fixes the mishaps but not the order of goroutines, so a failure logs its story.
type storm struct {
	*world
	rng      *rand.Rand
	replicas [2]*replica
	story    []string
}

func TestNoCallStartsTwiceAndEveryAnswerIsStored(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				st := &storm{world: w, rng: rand.New(rand.NewPCG(seed, 1)), replicas: [2]*replica{w.replica(), w.replica()}}
				st.play()
				if w.Failed() {
					w.Log(strings.Join(st.story, "\n"))
				}
			})
		})
	}
}

func (st *storm) upTo(d time.Duration) time.Duration { return time.Duration(st.rng.Int64N(int64(d))) }

func (st *storm) play() {
	st.think, st.work, st.padding = st.upTo(2*s), st.upTo(4*s), st.rng.IntN(4)/3*inlineLimit
	st.key.Profile.Limits.RetryWait, st.key.Profile.Limits.HistoryTokens = st.upTo(8*s), 1<<20
	rounds, calls := 1+st.rng.IntN(3), 1+st.rng.IntN(3)
	prompt := fmt.Sprint("a ", rounds, " ", calls)
	// A stream that is left is stopped for good, unless it has a key.
	options := [][]option{nil, nil, {named}, {once}, {once, streamed}}[st.rng.IntN(5)]

	var c *listener
	for try := 0; c == nil || c.answer == nil; try++ {
		if try == 30 {
			st.Fatalf("no answer after the storm: %v", c.err)
		}
		req := st.request(prompt, options...)
		req.Retry = try > 0 && st.rng.IntN(2) == 0
		c = st.try(req, try < 8)
		time.Sleep(st.upTo(2*s) + s/4)
	}
	time.Sleep(time.Minute) // for whatever still works without a client

	results := strings.Fields(c.text())[1:]
	same(st, "results", len(results), rounds*calls)
	started := strings.Fields(st.started())
	if len(slices.Compact(slices.Clone(started))) < len(started) {
		st.Errorf("a call started twice: %s", started)
	}
	for _, result := range results {
		if result != "?" && !slices.Contains(started, result) {
			st.Errorf("the result %s is of no call in %s", result, started)
		}
	}
	same(st, "what the next turn finds", st.recalled(st.request(prompt, options...), c.text()), fmt.Sprint(results))
}

// try sends the request once. In a storm, one thing goes wrong at some moment.
func (st *storm) try(req *Request, stormy bool) *listener {
	at := st.rng.IntN(2)
	r, mishap, moment := st.replicas[at], "calm", st.upTo(8*s)
	if stormy {
		mishap = []string{"leave", "leave", "crash", "stall", "flaky", "flaky", "model"}[st.rng.IntN(7)]
	}
	switch mishap {
	case "flaky":
		var mu sync.Mutex
		rng := rand.New(rand.NewPCG(st.rng.Uint64(), 2))
		r.link.fault.Store(new(func() (fails, lostReply bool) {
			mu.Lock()
			defer mu.Unlock()
			return rng.IntN(10) == 0, rng.IntN(2) == 0
		}))
		defer r.link.fault.Store(nil)
	case "model":
		st.refuseRound(st.rng.IntN(4))
		defer st.refuseRound(-1)
	}

	c := r.send(req)
	select {
	case <-c.done:
	case <-time.After(moment):
		switch mishap {
		case "leave":
			c.leave()
		case "crash":
			r.crash()
			st.replicas[at] = st.replica()
		case "stall":
			r.link.down.Store(true)
			time.AfterFunc(st.upTo(12*s), func() { r.link.down.Store(false) })
			c.leave()
		default:
			<-c.done
		}
	}
	synctest.Wait()
	st.story = append(st.story, fmt.Sprintf("replica %d, marked %t, %s at %s: started %s", at, req.Retry, mishap, moment, st.started()))
	return c
}

// recalled returns the hidden results that a request which continues the answer would get.
func (st *storm) recalled(req *Request, answer string) string {
	turn := must(st.replica().Sessions.Begin(st.Context(), session.Request{
		Caller: req.ForSession(), Name: req.Session, HistoryTokens: 1 << 20,
		Messages: append(req.Chat.Messages, chat.Assistant(answer), chat.User("more")),
	}))
	var results []string
	for _, item := range turn.Thread().Splice(history.View{Verbatim: true}) {
		if item.Role == "tool" {
			results = append(results, gist(item.Text()))
		}
	}
	return fmt.Sprint(results)
}
