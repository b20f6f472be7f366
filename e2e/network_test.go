package e2e

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/chat/chattest"
	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// selfSigned writes cert.pem and key.pem for a host name and for loopback into dir.
func selfSigned(t *testing.T, dir, host string) tls.Certificate {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{host}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	secret, _ := x509.MarshalPKCS8PrivateKey(key)
	for name, block := range map[string]*pem.Block{"cert.pem": {Type: "CERTIFICATE", Bytes: cert}, "key.pem": {Type: "PRIVATE KEY", Bytes: secret}} {
		if err := os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	if err != nil {
		t.Fatal(err)
	}
	return pair
}

// startTunnel is a forward proxy that joins every CONNECT to target.
func startTunnel(t *testing.T, target string, tunnels *atomic.Int32) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tunnels.Add(1)
		far, err := net.Dial("tcp", target)
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestUpstreamIsReachedOverHTTP2ThroughHTTPSProxy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wantEqual(t, "the protocol", r.Proto, "HTTP/2.0")
		scripted.Script(scripted.Shell).ServeHTTP(w, r)
	}))
	upstream.EnableHTTP2, upstream.TLS = true, &tls.Config{Certificates: []tls.Certificate{selfSigned(t, dir, "upstream.invalid")}}
	upstream.StartTLS()
	t.Cleanup(upstream.Close)

	var tunnels atomic.Int32
	p := startProxy(t, setup{Upstream: "https://upstream.invalid/v1", Env: []string{
		"HTTPS_PROXY=" + startTunnel(t, upstream.Listener.Addr().String(), &tunnels), "SSL_CERT_FILE=" + filepath.Join(dir, "cert.pem"),
	}})
	p.Ask("Hello.")
	before := tunnels.Load()
	wantContains(t, p.Chat(with(completion(user("$ echo $((6*7))")), "stream", true)).Want(http.StatusOK).Body, "42")
	wantEqual(t, "the number of connections after two more calls", tunnels.Load(), before)
}

func TestAFallbackTakesOverALoopWithoutRunningAToolAgain(t *testing.T) {
	t.Parallel()
	count := scripted.Do(scripted.Bash("echo x >> runs; echo runs=$(wc -l < runs)"))
	first := startModel(t, scripted.Steps(count, scripted.Reply{Status: http.StatusServiceUnavailable}))
	second := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if strings.Contains(req.Last(), "runs=1") {
			return count
		}
		return scripted.Say(req.Last())
	})
	unnamed := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Env: []string{"OPENAI_API_KEY=sk-of-the-environment"}, Config: fmt.Sprintf(`
upstreams:
  - {name: first, base_url: %q, api_key: sk-of-the-first, fallbacks: [second]}
  - {name: unnamed, base_url: %q}
  - {name: second, base_url: %q}`, first.URL, unnamed.URL, second.URL)})

	wantContains(t, p.As("sk-of-the-caller").Ask("Go.").Text(), "runs=2")
	wantEqual(t, "calls to the first", len(first.Requests()), 4)
	wantEqual(t, "calls to the second", len(second.Requests()), 2)
	wantEqual(t, "calls to the unnamed one", len(unnamed.Requests()), 0)
	wantEqual(t, "the first one's key", first.LastRequest().Header.Get("Authorization"), "Bearer sk-of-the-first")
	wantEqual(t, "the second one's key", second.LastRequest().Header.Get("Authorization"), "")
}

// startNginx runs deploy/nginx.conf with only its addresses and paths changed.
func startNginx(t *testing.T, backend string) (url string, c *http.Client) {
	nginx, dir, address := testenv.Need(t, "nginx"), t.TempDir(), testenv.FreeAddr(t)
	shipped, err := os.ReadFile("../deploy/nginx.conf")
	if err != nil {
		t.Fatal(err)
	}
	site := strings.NewReplacer("127.0.0.1:8686", backend, "listen 443", "listen "+address, "/etc/ssl/toolgate", dir).Replace(string(shipped))
	config := "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + kind + ";\n"
	}
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config+site+"}"), 0o600); err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(selfSigned(t, dir, "toolgate.invalid").Leaf)

	args := []string{"-p", dir, "-c", "nginx.conf", "-e", "stderr"}
	if out, err := exec.Command(nginx, append(args, "-t")...).CombinedOutput(); err != nil {
		t.Fatalf("nginx refuses the config: %s", out)
	}
	cmd := exec.CommandContext(t.Context(), nginx, args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	url, c = "https://"+address, &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	testenv.Eventually(t, "nginx to answer", func() bool {
		resp, err := c.Get(url + "/healthz")
		return err == nil && resp.Body.Close() == nil
	})
	return url, c
}

func TestBehindNginx(t *testing.T) {
	t.Parallel()
	const key = "sk-behind-nginx-0123456789"
	seen, sawText := context.WithTimeout(t.Context(), time.Minute)
	defer sawText()
	m := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if req.Prompt() == "Wait." { // the stream goes on only once the client has its text
			return scripted.Reply{Text: "Waiting", AfterText: func() bool { <-seen.Done(); return seen.Err() == context.Canceled }}
		}
		return scripted.Shell(ctx, req)
	})
	p := startProxy(t, setup{Upstream: m.URL, Config: "keys: [{name: a, key: " + key + "}]"})
	url, c := startNginx(t, strings.TrimPrefix(p.URL, "http://"))
	post := func(body object) *bufio.Reader {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url+chatPath, strings.NewReader(asJSON(body)))
		req.Header.Set("Authorization", "Bearer "+key)
		req.Header.Set("Content-Type", "application/json")
		resp, err := c.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { resp.Body.Close() })
		return bufio.NewReader(resp.Body)
	}

	stream := post(with(completion(user("Wait.")), "stream", true))
	start, _ := stream.ReadBytes('\n')
	sawText()
	rest, _ := io.ReadAll(stream)
	if answer, err := chattest.Check(append(start, rest...)); err != nil || answer.Content != "Waiting" || answer.Error != nil {
		t.Errorf("the stream was held back or broken: %+v, %v", answer, err)
	}

	// nginx's own limit on a body would be 1 MiB.
	body, _ := io.ReadAll(post(with(completion(user("$ mkdir outputs; echo $((6*7)) | tee outputs/a.txt")), "padding", strings.Repeat("x", 3<<20))))
	wantContains(t, string(body), "42", `"url":"`+url+"/")
}
