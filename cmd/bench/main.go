// Command bench measures Toolgate beside a plain httputil.ReverseProxy.
//
// A mock upstream and each contender run as processes of their own, on loopback.
// The contenders take turns in short slices, so that a noisy machine slows them
// alike, and every answer is checked. It reads /proc, so it measures on Linux only.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type cli struct {
	Run   runCmd   `cmd:"" default:"withargs" help:"Run the benchmarks."`
	Mock  mockCmd  `cmd:"" help:"Serve only the mock upstream."`
	Plain plainCmd `cmd:"" hidden:""`
}

type runCmd struct {
	Scenarios []string `arg:"" optional:"" enum:"idle,small,large,stream,responses,messages,round,size,rounds,keys,streams" help:"Any of ${enum}. Default: all."`

	Toolgate    string        `type:"existingfile" help:"The program to measure. Default: build ./cmd/proxy."`
	Baseline    []string      `type:"existingfile" help:"Other builds of it, such as the last release, to measure beside it."`
	Sandbox     string        `default:"native" enum:"native,docker" help:"Toolgate's sandbox back end."`
	Image       string        `default:"python:3.13-slim" help:"The image, for the Docker back end."`
	Slices      int           `default:"10" help:"How many turns each contender gets."`
	Concurrency int           `default:"8" help:"Unstreamed requests in flight."`
	Keys        int           `default:"10000" help:"Keys in the keys scenario."`
	Streams     int           `default:"5000" help:"Open streams in the streams scenario."`
	Timeout     time.Duration `default:"15m" help:"Give up after this long."`

	MockListen string `placeholder:"ADDR" help:"A fixed loopback address for the mock upstream, to point another gateway at."`
	Gateway    string `placeholder:"URL" help:"Another gateway's base URL on loopback, such as http://127.0.0.1:4000/v1. It must serve the model \"bench\"."`
	GatewayKey string `help:"Its bearer token."`
	GatewayPID int    `name:"gateway-pid" help:"Its process, for CPU and memory."`
}

func (*runCmd) Help() string {
	return `Scenarios:

	idle       memory at rest
	small      a 1 KB request, also with SQLite in place of Redis
	large      a 200 KB request of 100 messages
	stream     200 chunks, 5 ms apart
	responses  those three from a client of the Responses API
	messages   and from one of the Messages API
	round      the time from a tool call to the next upstream request
	size       growth with a request ten times as large
	rounds     growth with ten times the tool rounds
	keys       growth with many keys
	streams    memory with many open streams

Examples:

	go run ./cmd/bench
	go run ./cmd/bench small large --slices 30`
}

func (c *runCmd) Validate() error {
	if min(c.Slices, c.Concurrency, c.Keys, c.Streams) < 1 {
		return fmt.Errorf("--slices, --concurrency, --keys and --streams must be at least 1")
	}
	return nil
}

func (c *runCmd) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	l, err := newLab(ctx, c)
	if err != nil {
		return err
	}
	defer l.close()
	for _, s := range scenarios {
		if len(c.Scenarios) > 0 && !slices.Contains(c.Scenarios, s.name) {
			continue
		}
		if err := l.run(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parsed := kong.Parse(new(cli), kong.Name("bench"), kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
