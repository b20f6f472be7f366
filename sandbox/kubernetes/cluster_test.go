//go:build linux

package kubernetes_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/testenv"
	"toolgate/internal/testenv/clusterenv"
	"toolgate/internal/testenv/sandboxenv"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/sandboxtest"
	"toolgate/sandbox/kubernetes"
)

var claim = sandbox.Claim{Session: "test"}

// A site is a namespace of one test's own, with the options for sandboxes there.
type site struct {
	*clusterenv.Cluster
	kubernetes.Options
	t testing.TB
}

func siteIn(t testing.TB, namespace string) *site {
	c := clusterenv.Enter(t)
	return &site{c, kubernetes.Options{Kubeconfig: c.Kubeconfig, Namespace: namespace, Image: sandboxenv.Image, Limits: sandboxenv.Limits}, t}
}

func newSite(t testing.TB) *site {
	namespace := clusterenv.Enter(t).Namespace()
	s := siteIn(t, namespace)
	s.Create(namespace, clusterenv.DenyAll)
	return s
}

func (s *site) kubectl(line string) string {
	s.t.Helper()
	return s.Kubectl(line + " --namespace " + s.Options.Namespace)
}

func (s *site) template(manifest string) {
	var err error
	if s.Template, err = kubernetes.ParseTemplate([]byte(manifest)); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) open() sandbox.Backend {
	s.t.Helper()
	backend, err := kubernetes.New(s.t.Context(), s.Options)
	if err != nil {
		s.t.Fatal(err)
	}
	return backend
}

func (s *site) pool(options sandbox.Options) *sandbox.Pool {
	return sandboxenv.PoolOn(s.t, s.open(), options)
}

func (s *site) pods() []string { return s.Pods(s.Options.Namespace) }

// refuses expects a start to fail, and to leave nothing.
func (s *site) refuses(ctx context.Context, saying ...string) {
	s.t.Helper()
	backend := s.open()
	defer backend.Close()
	_, err := backend.Start(ctx, sandbox.Spec{})
	says(s.t, err, saying...)
	if left := s.pods(); len(left) > 0 {
		s.t.Errorf("left behind: %v", left)
	}
}

func says(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error saying %q", err, part)
		}
	}
}

func podOf(id string) string { return "toolgate-" + strings.ReplaceAll(id, "_", "-") }

func TestClusterKeepsTheContract(t *testing.T) {
	s := newSite(t)
	sandboxtest.Run(t, func(_ *testing.T, limits sandbox.Limits) sandbox.Backend {
		s.Limits = limits
		return s.open()
	})
	if left := s.pods(); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestClusterPodIsHardened(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.kubectl("create service clusterip neighbour --tcp 80")
	pool := s.pool(sandbox.Options{})
	sb := sandboxenv.Acquire(t, pool, claim)
	for promise, proof := range map[string]string{
		"no token":               "test ! -e /var/run/secrets",
		"no service variables":   "! env | grep -E 'KUBERNETES|NEIGHBOUR'",
		"no capabilities":        `grep -P '^CapBnd:\t0+$' /proc/self/status`,
		"seccomp":                `grep -P '^Seccomp:\t2' /proc/self/status`,
		"a workspace of its own": "test -O /workspace",
		"a guest left be":        "test ! -w /.toolgate && ! chmod 700 /.toolgate/sealed",
		"no room on the node":    `test -z "$(find / \( -path /proc -o -path /tmp -o -path /workspace \) -prune -o -type f -writable -print 2>/dev/null)"`,
		"no way to the relay":    `! python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("\0toolgate")'`,
	} {
		if out, err := sb.Run(t.Context(), sandbox.Command{Script: proof}); err != nil || out.ExitStatus != 0 {
			t.Errorf("want %s: %v\n%s", promise, err, out.Text)
		}
	}
	if log := s.kubectl("logs --all-containers " + podOf(sb.ID())); log != "" {
		t.Errorf("the node has logged %q", log)
	}
	if _, _, err := pool.Acquire(t.Context(), sandbox.Claim{Session: "mounter", Mount: t.TempDir()}); !errors.Is(err, kubernetes.ErrNoMounts) {
		t.Errorf("a mount gave %v", err)
	}
}

func TestClusterWithAnOpenNetworkIsRefused(t *testing.T) {
	t.Parallel()
	siteIn(t, clusterenv.Enter(t).Namespace()).refuses(t.Context(), "its network is open", "NetworkPolicy", "enforces")
}

func TestClusterFaultsNameTheirCure(t *testing.T) {
	t.Parallel()
	t.Run("a failed pull", func(t *testing.T) {
		s := newSite(t)
		s.Options.Image = "127.0.0.1:1/typo"
		s.refuses(t.Context(), "cannot pull the image 127.0.0.1:1/typo", "imagePullSecrets")
	})
	t.Run("an unknown runtime", func(t *testing.T) {
		s := newSite(t)
		s.Runtime = "typo"
		s.refuses(t.Context(), `RuntimeClass "typo" not found`)
	})
	t.Run("a full quota", func(t *testing.T) {
		s := newSite(t)
		s.kubectl("create quota none --hard pods=0")
		s.kubectl("wait quota/none --for jsonpath={.status.used.pods}=0 --timeout 2m")
		s.refuses(t.Context(), "exceeded quota", "sandbox.max")
	})
	t.Run("a pod that stays pending", func(t *testing.T) {
		s := newSite(t)
		s.template("spec: {nodeSelector: {pool: none}}")
		backend := s.open()
		defer backend.Close()
		testenv.Eventually(t, "the scheduler's reason", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err := backend.Start(ctx, sandbox.Spec{})
			return err != nil && strings.Contains(err.Error(), "no node takes it") && strings.Contains(err.Error(), "selector")
		})
	})
}

func TestClusterRunsAnImageThatHasOnlyAShell(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Options.Image = "toolgate-test:shell"
	s.Cluster.Image(s.Options.Image, bytes.NewReader(sandboxenv.ShellLayer(t)), `{"Env": ["FROM_IMAGE=yes"], "Entrypoint": ["/missing"]}`)
	s.refuses(t.Context(), "the pod template can name another")

	s.template("spec: {containers: [{name: relay, image: '" + sandboxenv.Image + "'}]}")
	if got := sandboxenv.Run(t, sandboxenv.Acquire(t, s.pool(sandbox.Options{}), claim), "echo $FROM_IMAGE"); got != "yes" {
		t.Errorf("got %q", got)
	}
}

// expectReplacement waits for a sandbox to die, and returns the next.
func expectReplacement(t *testing.T, pool *sandbox.Pool, doomed *sandbox.Sandbox, why string) *sandbox.Sandbox {
	t.Helper()
	_, err := doomed.Run(t.Context(), sandbox.Command{Script: "sleep 60"})
	if !errors.Is(err, sandbox.ErrGone) || !strings.Contains(err.Error(), why) {
		t.Errorf("the call gave %v, want ErrGone saying %q", err, why)
	}
	pool.Release(doomed)
	next, fresh, err := pool.Acquire(t.Context(), claim)
	if err != nil || !fresh {
		t.Fatalf("the next sandbox is fresh: %v; error: %v", fresh, err)
	}
	sandboxenv.Run(t, next, "true")
	return next
}

func TestClusterReplacesAnEvictedPod(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pool := s.pool(sandbox.Options{})
	sb := sandboxenv.Acquire(t, pool, claim)
	eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, podOf(sb.ID()))
	route := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", s.Options.Namespace, podOf(sb.ID()))
	s.Run(strings.NewReader(eviction), "kubectl", "create", "--raw", route, "--filename", "-")
	expectReplacement(t, pool, sb, "evicted")
}

// TestClusterLosesItsAPIServer is not parallel, as it would cut off the other tests' pods.
func TestClusterLosesItsAPIServer(t *testing.T) {
	s := newSite(t)
	pool := s.pool(sandbox.Options{Size: 1})
	sb := sandboxenv.Acquire(t, pool, claim)
	s.RestartAPIServer()
	testenv.Eventually(t, "the pool to refill", func() bool { return pool.Stats().Warm == 1 && pool.Stats().Busy == 0 })
	expectReplacement(t, pool, sb, "API server")
	testenv.Eventually(t, "the lost pod to be deleted", func() bool { return !slices.Contains(s.pods(), podOf(sb.ID())) })
}

// TestClusterIsLeftClean runs a few sessions, or as many as LEAK_TEST_SESSIONS
// says, beside a replica that is killed. It runs itself as that replica.
func TestClusterIsLeftClean(t *testing.T) {
	if namespace := os.Getenv("DOOMED_IN"); namespace != "" {
		sb := sandboxenv.Acquire(t, siteIn(t, namespace).pool(sandbox.Options{}), claim)
		sandboxenv.Run(t, sb, "setsid sleep 999 &")
		fmt.Println(sb.ID())
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	t.Parallel()
	s := newSite(t)
	doomed := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestClusterIsLeftClean$")
	doomed.Env = append(os.Environ(), "DOOMED_IN="+s.Options.Namespace)
	_, _ = doomed.StdinPipe()
	output, _ := doomed.StdoutPipe()
	if err := doomed.Start(); err != nil {
		t.Fatal(err)
	}
	id, _ := bufio.NewReader(output).ReadString('\n')
	_ = doomed.Process.Kill()
	_ = doomed.Wait()
	// With nobody to delete it yet, the pod ends by itself.
	s.kubectl("wait --for jsonpath={.status.phase}=Succeeded --timeout 1m pod/" + podOf(strings.TrimSpace(id)))

	pool := s.pool(sandbox.Options{Size: 1, Max: 8, QueueTimeout: time.Hour})
	asked, _ := strconv.Atoi(os.Getenv("LEAK_TEST_SESSIONS"))
	var sessions errgroup.Group
	sessions.SetLimit(6)
	for i := range cmp.Or(asked, 10) {
		sessions.Go(func() error {
			sb, _, err := pool.Acquire(t.Context(), sandbox.Claim{Session: strconv.Itoa(i)})
			if err != nil {
				return err
			}
			defer pool.Release(sb)
			out, err := sb.Run(t.Context(), sandbox.Command{Script: fmt.Sprintf("echo %d >> mine; cat mine; sleep 999 &", i)})
			if err != nil || strings.TrimSpace(out.Text) != strconv.Itoa(i) {
				return fmt.Errorf("session %d saw %q: %w", i, out.Text, err)
			}
			return nil
		})
	}
	if err := sessions.Wait(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the dead replica's pod to be swept", func() bool { return !slices.Contains(s.pods(), podOf(strings.TrimSpace(id))) })
	if err, left := pool.Close(), s.pods(); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

func BenchmarkCluster(b *testing.B) {
	s := newSite(b)
	pool := s.pool(sandbox.Options{})
	b.Run("warm", func(b *testing.B) {
		sb := sandboxenv.Acquire(b, pool, claim)
		const execs = 10
		began := time.Now()
		for range execs {
			s.Run(nil, "kubectl", "exec", "--namespace", s.Options.Namespace, podOf(sb.ID()), "--container", "sandbox", "--", "sh", "-c", "echo hi")
		}
		each := time.Since(began) / execs
		for b.Loop() {
			sandboxenv.Run(b, sb, "echo hi")
		}
		b.ReportMetric(float64(each)/float64(b.Elapsed()/time.Duration(b.N)), "x-faster-than-kubectl-exec")
	})
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			sandboxenv.Run(b, sandboxenv.Acquire(b, pool, sandbox.Claim{Session: "cold"}), "echo hi")
			pool.Discard("cold")
		}
	})
}
