package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// A lab holds the processes of one run. Each scenario gets new contenders.
type lab struct {
	*runCmd
	dir       string
	self      string
	mock      string // its URL, without /v1
	other     *contender
	out       *tabwriter.Writer
	processes []*process
}

func newLab(ctx context.Context, c *runCmd) (_ *lab, err error) {
	l := &lab{runCmd: c, out: tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)}
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if l.dir, err = os.MkdirTemp("", "toolgate-bench-"); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{l.findOther, l.build, l.startMock} {
		if err := step(ctx); err != nil {
			l.close()
			return nil, err
		}
	}
	fmt.Printf("%s/%s, %d cores, %s, %s sandbox\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), c.Sandbox)
	return l, nil
}

func (l *lab) findOther(context.Context) error {
	if l.Gateway == "" {
		return nil
	}
	base, err := url.Parse(l.Gateway)
	if err != nil {
		return err
	}
	l.other = &contender{name: base.Host, url: strings.TrimSuffix(l.Gateway, "/"), keys: []string{l.GatewayKey}, pid: l.GatewayPID}
	return checkLoopback(base.Host)
}

func (l *lab) build(ctx context.Context) error {
	if l.Toolgate != "" {
		return nil
	}
	linked := filepath.Join(l.dir, "linked")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", linked, "toolgate/cmd/proxy").CombinedOutput(); err != nil {
		return fmt.Errorf("building Toolgate: %w; run this in the repository, or pass --toolgate\n%s", err, output)
	}
	// A copy is measured, as an installer would make it. Of the linker's own file,
	// the kernel at first maps several megabytes more than the program touches.
	l.Toolgate = filepath.Join(l.dir, "toolgate")
	if output, err := exec.CommandContext(ctx, "cp", linked, l.Toolgate).CombinedOutput(); err != nil {
		return fmt.Errorf("copying Toolgate: %w\n%s", err, output)
	}
	return nil
}

func (l *lab) startMock(ctx context.Context) (err error) {
	addr := l.MockListen
	if addr == "" {
		addr, err = freeAddr()
	}
	if err == nil {
		err = checkLoopback(addr)
	}
	if err == nil {
		_, err = l.start(ctx, addr, l.self, "mock", addr)
	}
	l.mock = "http://" + addr
	return err
}

func (l *lab) start(ctx context.Context, addr, program string, args ...string) (*process, error) {
	p, err := start(ctx, l.dir, addr, program, args...)
	if err == nil {
		l.processes = append(l.processes, p)
	}
	return p, err
}

func (l *lab) direct() *contender {
	return &contender{name: "direct", url: l.mock + "/v1", keys: []string{"none"}}
}

func (l *lab) startPlain(ctx context.Context) (*contender, error) {
	addr, err := freeAddr()
	if err != nil {
		return nil, err
	}
	p, err := l.start(ctx, addr, l.self, "plain", addr, l.mock)
	if err != nil {
		return nil, err
	}
	return &contender{name: "plain proxy", url: "http://" + addr + "/v1", keys: []string{"none"}, pid: p.pid()}, nil
}

func (l *lab) startRedis(ctx context.Context) (url string, err error) {
	addr, err := freeAddr()
	if err != nil {
		return "", err
	}
	host, port, _ := net.SplitHostPort(addr)
	_, err = l.start(ctx, addr, "redis-server", "--bind", host, "--port", port, "--dir", l.dir, "--save", "")
	return "redis://" + addr, err
}

// run prints a scenario's table, and stops what the scenario started.
func (l *lab) run(ctx context.Context, s scenario) error {
	defer l.stopFrom(len(l.processes))
	fmt.Printf("\n%s: %s\n", s.name, s.title)
	defer l.out.Flush()
	return s.run(l, ctx)
}

func (l *lab) row(format string, args ...any) { fmt.Fprintf(l.out, "  "+format+"\n", args...) }

func (l *lab) stopFrom(first int) {
	client.CloseIdleConnections()
	for _, p := range slices.Backward(l.processes[first:]) {
		p.stop()
	}
	l.processes = l.processes[:first]
}

func (l *lab) close() {
	l.stopFrom(0)
	os.RemoveAll(l.dir)
}
