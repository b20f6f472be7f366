package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

type scenario struct {
	name, title string
	run         func(*lab, context.Context) error
}

var scenarios = []scenario{
	{"idle", "resident memory after one request, with the sandbox pool warm", (*lab).idle},
	{"small", "a 1 KB request", func(l *lab, ctx context.Context) error {
		return l.compare(ctx, l.trial(smallShape, chatProtocol, chatModel), redis, sqlite)
	}},
	{"large", "a 200 KB request of 100 messages", func(l *lab, ctx context.Context) error {
		return l.compare(ctx, l.trial(largeShape, chatProtocol, chatModel), redis)
	}},
	{"stream", "200 chunks, 5 ms apart, 20 streams at once", func(l *lab, ctx context.Context) error {
		return l.compare(ctx, l.trial(streamShape, chatProtocol, chatModel), redis)
	}},
	{"responses", "those three loads from a client of OpenAI's Responses API, which stores nothing unless it says so", func(l *lab, ctx context.Context) error {
		unstored := responsesProtocol(false)
		return l.compareFront(ctx, path{"to chat", unstored, chatProtocol, chatModel}, path{"to Responses", unstored, unstored, responsesModel},
			path{"to chat, stored", responsesProtocol(true), chatProtocol, chatModel})
	}},
	{"messages", "those three loads from a client of Anthropic's Messages API", func(l *lab, ctx context.Context) error {
		return l.compareFront(ctx, path{"to chat", messagesProtocol, chatProtocol, chatModel}, path{"to Messages", messagesProtocol, messagesProtocol, messagesModel})
	}},
	{"round", "from a tool call's leaving the upstream to the next request's arrival, with the command and a checkpoint", (*lab).round},
	{"size", "a request ten times as large", func(l *lab, ctx context.Context) error {
		return l.grow(ctx, "200 KB", "2 MB",
			trial{load: newLoad(order{kind: reply}, 200_000, 100), requests: 200, inFlight: l.Concurrency},
			trial{load: newLoad(order{kind: reply}, 2_000_000, 1000), requests: 20, inFlight: l.Concurrency})
	}},
	{"rounds", "ten times the tool rounds", func(l *lab, ctx context.Context) error {
		return l.grow(ctx, "10 rounds", "100 rounds",
			trial{load: toolLoad(10), requests: 5, inFlight: 1}, trial{load: toolLoad(100), requests: 1, inFlight: 1})
	}},
	{"keys", "1 KB requests, spread over all keys", (*lab).keys},
	{"streams", "resident memory with streams held open", (*lab).streams},
}

var smallLoad = newLoad(order{kind: reply}, 1000, 1)

func toolLoad(rounds int) load { return newLoad(order{kind: tools, rounds: rounds}, 1000, 1) }

// lineUp starts the plain proxy and a Toolgate for each store, and adds any baseline or other gateway.
func (l *lab) lineUp(ctx context.Context, stores ...string) ([]*contender, error) {
	plain, err := l.startPlain(ctx)
	if err != nil {
		return nil, err
	}
	contenders := []*contender{plain}
	for _, store := range stores {
		g, err := l.startToolgate(ctx, store, 1)
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, g.contender)
		for _, program := range l.Baseline {
			if g, err = l.startProgram(ctx, program, filepath.Base(program), "", store, 1); err != nil {
				return nil, err
			}
			contenders = append(contenders, g.contender)
		}
	}
	if l.other != nil {
		contenders = append(contenders, l.other)
	}
	return contenders, nil
}

func (l *lab) compare(ctx context.Context, shape trial, stores ...string) error {
	contenders, err := l.lineUp(ctx, stores...)
	if err != nil {
		return err
	}
	var trials []*trial
	for _, c := range append([]*contender{l.direct()}, contenders...) {
		shape.contender = c
		trials = append(trials, new(shape))
	}
	if err := l.race(ctx, trials...); err != nil {
		return err
	}
	l.row("\tCPU/request\tratio to plain (range)\tlatency p50\tp99")
	for _, t := range trials {
		l.report(t.name, t, trials[1])
	}
	return nil
}

func (l *lab) report(name string, t, base *trial) {
	cpu := "-\t-"
	if t.pid != 0 {
		mean, least, most := t.against(base)
		cpu = fmt.Sprintf("%v\t%.2f (%.2f-%.2f)", brief(t.cpuPerRequest()), mean, least, most)
	}
	l.row("%s\t%s\t%v\t%v", name, cpu, brief(percentile(t.latencies, 50)), brief(percentile(t.latencies, 99)))
}

const growthHeading = "\tCPU/request\tratio to first (range)\tlatency p50\tp99"

// grow gives each load a Toolgate of its own, so that neither collects the other's garbage.
func (l *lab) grow(ctx context.Context, baseName, grownName string, base, grown trial) error {
	for _, t := range []*trial{&base, &grown} {
		g, err := l.startToolgate(ctx, redis, 1)
		if err != nil {
			return err
		}
		t.contender = g.contender
	}
	if err := l.race(ctx, &base, &grown); err != nil {
		return err
	}
	l.row(growthHeading)
	l.report(baseName, &base, &base)
	l.report(grownName, &grown, &base)
	return nil
}

func (l *lab) round(ctx context.Context) error {
	var trials []*trial
	for _, store := range []string{redis, sqlite} {
		g, err := l.startToolgate(ctx, store, 1)
		if err != nil {
			return err
		}
		trials = append(trials, &trial{contender: g.contender, load: toolLoad(11), requests: 3, inFlight: 1})
	}
	if err := l.race(ctx, trials...); err != nil {
		return err
	}
	bare, err := l.bareCommand(ctx)
	if err != nil {
		return err
	}
	l.row("\tp50\tp99\tadded to the command, p50\tfirst round (takes a sandbox, writes 20 files) p50")
	l.row("the command alone\t%v\t%v\t-\t-", brief(percentile(bare, 50)), brief(percentile(bare, 99)))
	for _, t := range trials {
		var first, later []time.Duration
		for _, answer := range t.answers {
			pauses := parsePauses(answer)
			first, later = append(first, pauses[0]), append(later, pauses[1:]...)
		}
		median := percentile(later, 50)
		l.row("%s\t%v\t%v\t%v\t%v", t.name, brief(median), brief(percentile(later, 99)), brief(median-percentile(bare, 50)), brief(percentile(first, 50)))
	}
	return nil
}

// bareCommand times a later round's command with no proxy and no sandbox.
func (l *lab) bareCommand(ctx context.Context) ([]time.Duration, error) {
	times := make([]time.Duration, 30*l.Slices)
	for i := range times {
		command := exec.CommandContext(ctx, "bash", "-c", "echo 1 2 > 1.txt && echo ran-$((3)).")
		command.Dir, command.Env = l.dir, []string{"SHELL=bash"}
		began := time.Now()
		if _, err := command.Output(); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
	}
	return times, nil
}

func parsePauses(answer string) (pauses []time.Duration) {
	for field := range strings.SplitSeq(answer, " ") {
		nanoseconds, _ := strconv.ParseInt(field, 10, 64) // The mock wrote it.
		pauses = append(pauses, time.Duration(nanoseconds))
	}
	return pauses
}

func (l *lab) keys(ctx context.Context) error {
	var trials []*trial
	for _, keys := range []int{1, l.Keys} {
		g, err := l.startToolgate(ctx, redis, keys)
		if err != nil {
			return err
		}
		resident, err := residentMB(g.pid)
		if err != nil {
			return err
		}
		g.name = fmt.Sprintf("%d (ready in %v, %.1f MB)", keys, brief(g.startUp), resident)
		trials = append(trials, &trial{contender: g.contender, load: smallLoad, requests: 2000, inFlight: l.Concurrency})
	}
	if err := l.race(ctx, trials...); err != nil {
		return err
	}
	l.row("keys" + growthHeading)
	for _, t := range trials {
		l.report(t.name, t, trials[0])
	}
	return nil
}
