package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/policy"
)

// A site is a loopback server, the only kind of place that these tests aim at.
type site struct {
	*httptest.Server
	addr        string
	connections atomic.Int32
}

func newSite(t *testing.T, start func(*httptest.Server)) *site {
	s := &site{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s]", r.RequestURI, body, r.Header.Get("Proxy-Authorization"))
	}))}
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(s.Close)
	s.addr = s.Listener.Addr().String()
	return s
}

// A rig stands in for the sandbox's side of the channel.
type rig struct {
	t        *testing.T
	policy   *policy.Policy
	auditErr error

	mu     sync.Mutex
	events []event.Egress
}

func newRig(t *testing.T, egress, private []string) *rig {
	p, err := policy.New(config.Policy{Egress: egress, WebAllowPrivate: private})
	if err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, policy: p}
}

func (r *rig) connect(ctx context.Context) (conn net.Conn, served <-chan struct{}) {
	inside, outside := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		Serve(ctx, r.policy, outside, func(e event.Egress) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
			return r.auditErr
		})
	}()
	r.t.Cleanup(func() { <-done })
	return inside, done
}

// post returns the response's body, or the error's text.
func (r *rig) post(s *site, body string) string {
	transport := s.Client().Transport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "channel", User: url.UserPassword("session", "token")})
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		conn, _ := r.connect(r.t.Context())
		return conn, nil
	}
	response, err := (&http.Client{Transport: transport}).Post(s.URL+"/a?b", "text/plain", strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func (r *rig) wantEvent(host, verdict string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(r.events, []string{host}, func(e event.Egress, host string) bool { return e.Host == host && e.Verdict == verdict }) {
		r.t.Errorf("audited %+v, want one %s for %s", r.events, verdict, host)
	}
}

var schemes = map[string]func(*httptest.Server){"http": (*httptest.Server).Start, "https": (*httptest.Server).StartTLS}

func TestListedHostIsReached(t *testing.T) {
	for name, start := range schemes {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, start)
			r := newRig(t, []string{s.addr}, []string{s.addr})
			body := strings.Repeat("x", 4*maxHeader)
			if got := r.post(s, body); got != "/a?b "+body+" []" {
				t.Errorf("got %.200s", got)
			}
			r.wantEvent(s.addr, "allow")
		})
	}
}

func TestRefusalNamesTheHostAndNothingIsDialled(t *testing.T) {
	for name, start := range schemes {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, start)
			for want, r := range map[string]*rig{
				" is not listed in policy.egress": newRig(t, nil, []string{s.addr}),
				" is not a public address":        newRig(t, []string{s.addr}, nil),
			} {
				if got := r.post(s, ""); !strings.Contains(got, s.addr+want) {
					t.Errorf("got %q, want %q", got, s.addr+want)
				}
				r.wantEvent(s.addr, "deny")
			}
			unaudited := newRig(t, []string{s.addr}, []string{s.addr})
			unaudited.auditErr = errors.New("disk full")
			if got := unaudited.post(s, ""); !strings.Contains(got, "audit trail") {
				t.Errorf("without an audit trail, got %q", got)
			}
			if n := s.connections.Load(); n != 0 {
				t.Errorf("the site saw %d connections", n)
			}
		})
	}
}

func status(t *testing.T, conn net.Conn, request string) string {
	t.Helper()
	go io.WriteString(conn, request) //nolint:errcheck // The proxy may hang up first.
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(line)[1]
}

func TestMalformedRequests(t *testing.T) {
	s := newSite(t, schemes["http"])
	r := newRig(t, []string{s.addr}, []string{s.addr})
	for _, request := range []string{
		"hello\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: " + s.addr + "\r\n\r\n",
		"GET ftp://" + s.addr + "/ HTTP/1.1\r\n\r\n",
		"GET " + s.URL + " HTTP/1.1\r\nA: " + strings.Repeat("a", maxHeader) + "\r\n\r\n",
	} {
		conn, _ := r.connect(t.Context())
		if got := status(t, conn, request); got != "400" {
			t.Errorf("%.40q: status %s", request, got)
		}
	}
}

func TestContextEndsATunnel(t *testing.T) {
	s := newSite(t, schemes["http"])
	ctx, cancel := context.WithCancel(t.Context())
	conn, served := newRig(t, []string{s.addr}, []string{s.addr}).connect(ctx)
	if got := status(t, conn, "CONNECT "+s.addr+" HTTP/1.1\r\n\r\n"); got != "200" {
		t.Fatalf("status %s", got)
	}
	cancel()
	<-served
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the connection closed", err)
	}
}
