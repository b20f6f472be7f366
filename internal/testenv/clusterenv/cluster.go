// Package clusterenv gives tests the Kubernetes cluster of scripts/cluster. They
// look for no other, so they never touch one that was not meant for them.
package clusterenv

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"toolgate/internal/testenv"
)

// DenyAll is the NetworkPolicy without which no sandbox starts.
const DenyAll = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all}
spec: {podSelector: {matchLabels: {app.kubernetes.io/name: toolgate-sandbox}}, policyTypes: [Ingress, Egress]}`

// A Cluster is the one whose network this process is on.
type Cluster struct {
	Kubeconfig string

	t   testing.TB
	dir string
}

// Enter returns the cluster. A test that calls it is named TestCluster…, by
// which the Makefile knows to run it there.
func Enter(t testing.TB) *Cluster {
	t.Helper()
	dir := os.Getenv("TEST_CLUSTER")
	if dir == "" {
		testenv.Missing(t, "this test needs a cluster; run `make test-cluster`")
	}
	return &Cluster{Kubeconfig: filepath.Join(dir, "kubeconfig"), t: t, dir: dir}
}

// Try runs a program, such as kubectl or helm, and returns its trimmed output.
func (c *Cluster) Try(input io.Reader, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(c.dir, "home"), "KUBECONFIG=" + c.Kubeconfig}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &stdout, &stderr
	err := cmd.Run()
	if err != nil {
		_, _ = stderr.WriteTo(&stdout)
	}
	return strings.TrimSpace(stdout.String()), err
}

// Run is Try for a program that must succeed.
func (c *Cluster) Run(input io.Reader, program string, args ...string) string {
	c.t.Helper()
	output, err := c.Try(input, program, args...)
	if err != nil {
		c.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return output
}

// Kubectl runs kubectl with the words of a line.
func (c *Cluster) Kubectl(line string) string {
	c.t.Helper()
	return c.Run(nil, "kubectl", strings.Fields(line)...)
}

// Create creates the objects of a manifest.
func (c *Cluster) Create(namespace, manifest string) {
	c.t.Helper()
	c.Run(strings.NewReader(manifest), "kubectl", "create", "--namespace", namespace, "--filename", "-")
}

// Namespace makes a namespace that admits only restricted pods.
func (c *Cluster) Namespace() string {
	c.t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	c.Create(name, `{"apiVersion": "v1", "kind": "Namespace",
		"metadata": {"name": "`+name+`", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	c.Kubectl("wait --for create serviceaccount/default --timeout 2m --namespace " + name)
	return name
}

// Pods lists the pods of a namespace, in any state.
func (c *Cluster) Pods(namespace string) []string {
	c.t.Helper()
	return strings.Fields(c.Kubectl("get pods --output jsonpath={.items[*].metadata.name} --namespace " + namespace))
}

// Image makes an image from a tar archive of its files, and its config in JSON.
func (c *Cluster) Image(tag string, files io.Reader, config string) {
	c.t.Helper()
	c.Run(files, testenv.InCheckout(c.t, "scripts/cluster"), "image", c.dir, tag, config)
}

// Load loads the images in a file that `docker save` has written.
func (c *Cluster) Load(saved string) {
	c.t.Helper()
	file, err := os.Open(saved)
	if err != nil {
		c.t.Fatal(err)
	}
	defer file.Close()
	c.Run(file, testenv.InCheckout(c.t, "scripts/cluster"), "load", c.dir)
}

// RestartAPIServer kills the API server, and returns when the next one is ready.
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	c.Run(nil, testenv.InCheckout(c.t, "scripts/cluster"), "restart-api", c.dir)
}
