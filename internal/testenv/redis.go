package testenv

import (
	"bufio"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// RedisServer is a redis-server that lives as long as its test. It keeps an
// append-only file, so its data survives Stop and Start.
type RedisServer struct {
	Addr string
	Dir  string

	t    testing.TB
	args []string
	cmd  *exec.Cmd
}

// Redis starts a server on a free port, with any further arguments.
func Redis(t testing.TB, args ...string) *RedisServer {
	t.Helper()
	r := &RedisServer{Addr: FreeAddr(t), Dir: t.TempDir(), t: t, args: args}
	t.Cleanup(r.Stop)
	r.Start()
	return r
}

// URL is the server's address as the redis setting takes it.
func (r *RedisServer) URL() string { return "redis://" + r.Addr }

// Start starts a stopped server and waits until it answers.
func (r *RedisServer) Start() {
	r.t.Helper()
	host, port, _ := net.SplitHostPort(r.Addr)
	// Without an fsync to wait for, Redis writes before it replies, and a kill loses nothing.
	args := []string{"--bind", host, "--port", port, "--dir", r.Dir, "--save", "", "--appendonly", "yes", "--appendfsync", "no"}
	r.cmd = exec.Command(Need(r.t, "redis-server"), append(args, r.args...)...)
	var said strings.Builder
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.WaitDelay = &said, &said, time.Second
	if err := r.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	up := false
	defer func() {
		if !up {
			r.Stop()
			r.t.Log(said.String())
		}
	}()
	Eventually(r.t, "Redis to answer on "+r.Addr, func() bool { up = r.answers(); return up })
}

// Stop kills the server without warning.
func (r *RedisServer) Stop() {
	if r.cmd == nil || r.cmd.Process == nil {
		return
	}
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
	r.cmd = nil
}

func (r *RedisServer) answers() bool {
	conn, err := net.Dial("tcp", r.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "PING\r\n")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return line == "+PONG\r\n"
}
