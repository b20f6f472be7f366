package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Cluster is a Redis Cluster of three masters.
type Cluster struct{ Nodes []*RedisServer }

// RedisCluster starts a cluster and waits until every node serves its slots.
func RedisCluster(t testing.TB) *Cluster {
	t.Helper()
	const nodes, slots = 3, 16384
	c := new(Cluster)
	var firstBus string
	for i := range nodes {
		_, bus, _ := net.SplitHostPort(FreeAddr(t))
		node := Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		c.Nodes = append(c.Nodes, node)
		mustAsk(t, node.Addr, "CLUSTER", "SET-CONFIG-EPOCH", i+1)
		mustAsk(t, node.Addr, "CLUSTER", "ADDSLOTSRANGE", i*slots/nodes, (i+1)*slots/nodes-1)
		if i == 0 {
			firstBus = bus
			continue
		}
		host, port, _ := net.SplitHostPort(c.Nodes[0].Addr)
		mustAsk(t, node.Addr, "CLUSTER", "MEET", host, port, firstBus)
	}
	for _, node := range c.Nodes {
		awaitReply(t, "cluster_state:ok", node.Addr, "CLUSTER", "INFO")
	}
	return c
}

// URL is the cluster's address as the redis setting takes it.
func (c *Cluster) URL() string {
	return fmt.Sprintf("redis+cluster://%s?addr=%s&addr=%s", c.Nodes[0].Addr, c.Nodes[1].Addr, c.Nodes[2].Addr)
}

// Sentinel is a master and its replica, watched by one sentinel. Stopping
// Master makes the sentinel promote Replica.
type Sentinel struct {
	Master, Replica *RedisServer
	addr            string
}

// RedisSentinel starts the three servers and waits until a failover is possible.
func RedisSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s := &Sentinel{Master: Redis(t, "--repl-diskless-sync-delay", "0"), addr: FreeAddr(t)}
	host, masterPort, _ := net.SplitHostPort(s.Master.Addr)
	s.Replica = Redis(t, "--replicaof", host, masterPort)
	awaitReply(t, "state=online", s.Master.Addr, "INFO", "replication")

	_, port, _ := net.SplitHostPort(s.addr)
	file := filepath.Join(t.TempDir(), "sentinel.conf")
	settings := fmt.Sprintf(`bind %s
port %s
sentinel monitor main %[1]s %[3]s 1
sentinel down-after-milliseconds main 2000
sentinel failover-timeout main 5000
`, host, port, masterPort)
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	background(t, exec.Command(Need(t, "redis-server"), file, "--sentinel"))
	awaitReply(t, "master-link-status:ok", s.addr, "SENTINEL", "REPLICAS", "main")
	return s
}

// URL is the sentinel's address as the redis setting takes it.
func (s *Sentinel) URL() string { return "redis+sentinel://" + s.addr + "?master_name=main" }

// background runs a program until the test ends.
func background(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func ask(addr string, command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	reply, err := client.Do(context.Background(), command...).Result()
	return fmt.Sprint(reply), err
}

func mustAsk(t testing.TB, addr string, command ...any) {
	t.Helper()
	if _, err := ask(addr, command...); err != nil {
		t.Fatalf("%v: %v", command, err)
	}
}

func awaitReply(t testing.TB, want, addr string, command ...any) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%s to report %s", addr, want), func() bool {
		reply, _ := ask(addr, command...)
		return strings.Contains(reply, want)
	})
}
