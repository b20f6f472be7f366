//go:build linux

package cleartext

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/socket"
)

const fine = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nfine"

// A server gives each request's header to answer, and counts connections.
type server struct {
	*testing.T
	*Transport
	address  string
	accepted atomic.Int32
	hungUp   chan struct{} // gets one for each connection that has ended
}

func newServer(t *testing.T, answer func(net.Conn, *http.Request)) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{T: t, address: listener.Addr().String(), hungUp: make(chan struct{}, 16), Transport: &Transport{Transport: &http.Transport{
		DialContext: socket.Dialer(new(net.Dialer).DialContext), MaxIdleConnsPerHost: 1, IdleConnTimeout: time.Hour, MaxResponseHeaderBytes: 8 << 10,
	}}}
	t.Cleanup(func() { listener.Close(); s.CloseIdleConnections() })
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			s.accepted.Add(1)
			go func() {
				defer func() { c.Close(); s.hungUp <- struct{}{} }()
				reader := bufio.NewReader(c)
				for request, err := http.ReadRequest(reader); err == nil; request, err = http.ReadRequest(reader) {
					answer(c, request)
				}
			}()
		}
	}()
	return s
}

func says(response string) func(net.Conn, *http.Request) {
	return func(c net.Conn, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		_, _ = io.WriteString(c, response)
	}
}

func (s *server) post(ctx context.Context, size int) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.address, strings.NewReader(strings.Repeat("x", size)))
	return s.RoundTrip(request)
}

// ask returns up to limit bytes of an answer, after its status.
func (s *server) ask(size int, limit int64) string {
	response, err := s.post(s.Context(), size)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if err != nil {
		return err.Error()
	}
	return response.Status[:4] + string(text)
}

func TestOnlyAConnectionThatWasLeftCleanIsUsedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		response    string
		limit       int64
		want        string
		connections int32
	}{
		"a whole answer":       {fine, 99, "200 fine", 1},
		"chunks":               {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nfine\r\n0\r\n\r\n", 99, "200 fine", 1},
		"no body":              {"HTTP/1.1 204 No Content\r\n\r\n", 0, "204 ", 1},
		"an interim answer":    {"HTTP/1.1 103 Early Hints\r\n\r\n" + fine, 99, "200 fine", 1},
		"an answer half read":  {fine, 2, "200 fi", 3},
		"more than the answer": {fine + fine, 99, "200 fine", 3},
		"the server's last":    {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\nfine", 99, "200 fine", 3},
		"a long header":        {"HTTP/1.1 200 OK\r\nName: " + strings.Repeat("x", 9<<10) + "\r\n\r\n", 99, errLongHeader.Error(), 3},
		"endless interims":     {strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 999), 99, errLongHeader.Error(), 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, says(tc.response))
			for range 3 {
				if got := s.ask(smallBody, tc.limit); got != tc.want {
					t.Fatalf("got %q, want %q", got, tc.want)
				}
			}
			if got := s.accepted.Load(); got != tc.connections {
				t.Errorf("three requests took %d connections, want %d", got, tc.connections)
			}
		})
	}
}

func TestAConnectionThatTheServerHasClosedIsDropped(t *testing.T) {
	s := newServer(t, func(c net.Conn, request *http.Request) {
		says(fine)(c, request)
		c.Close()
	})
	for range 3 {
		if got := s.ask(1, 99); got != "200 fine" {
			t.Fatal(got)
		}
		_, _ = s.idle[s.address][0].Read(make([]byte, 1)) // until the news is here
	}
	if s.sweep(); s.idle != nil {
		t.Error("a sweep has kept it")
	}
}

func TestALargeBodyArrivesOrIsRefusedUnread(t *testing.T) {
	const size = 16 << 20 // more than the sockets hold
	s := newServer(t, func(c net.Conn, request *http.Request) {
		if request.ContentLength > size {
			_, _ = io.WriteString(c, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")
			<-t.Context().Done()
		} else if n, _ := io.Copy(io.Discard, request.Body); n == size {
			_, _ = io.WriteString(c, fine)
		}
	})
	if got := s.ask(size+1, 99) + ", " + s.ask(size, 99); got != "413 no, 200 fine" {
		t.Error(got)
	}
}

func TestCancellingEndsTheWaitAndTheConnection(t *testing.T) {
	cause := errors.New("enough")
	for _, sent := range []string{"", strings.TrimSuffix(fine, "ne")} {
		ctx, cancel := context.WithCancelCause(t.Context())
		s := newServer(t, func(c net.Conn, request *http.Request) {
			if says(sent)(c, request); sent == "" {
				cancel(cause)
			}
		})
		response, err := s.post(ctx, 1)
		if err == nil {
			cancel(cause)
			_, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !errors.Is(err, cause) {
			t.Errorf("after %q: %v", sent, err)
		}
		<-s.hungUp
	}
}

func TestIdleConnectionsAreLimitedInNumberAndTime(t *testing.T) {
	s := newServer(t, says("HTTP/1.1 204 No Content\r\n\r\n"))
	s.IdleConnTimeout = 10 * time.Millisecond
	for range 2 { // the second time after all have gone
		first, err := s.post(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		s.ask(1, 99)
		first.Body.Close()
		s.mu.Lock()
		if idle := len(s.idle[s.address]); idle > 1 {
			t.Errorf("%d are idle", idle)
		}
		s.mu.Unlock()
		<-s.hungUp
		<-s.hungUp
	}
}

func TestWhatIsLeftToNetHTTP(t *testing.T) {
	for address, want := range map[string]bool{"http://a:1/v1": true, "https://a/v1": false, "http://bücher/v1": false} {
		for _, body := range []string{"{}", ""} {
			request, _ := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
			if got := (&Transport{Transport: &http.Transport{}}).isPlain(request); got != (want && body != "") {
				t.Errorf("%s with the body %q is plain: %t", address, body, got)
			}
		}
	}
}

func TestAProxyIsUsed(t *testing.T) {
	proxy, s := newServer(t, says(fine)), newServer(t, says("HTTP/1.1 204 No Content\r\n\r\n"))
	s.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.address})
	if got := s.ask(1, 99); got != "200 fine" || s.accepted.Load() > 0 {
		t.Errorf("got %q", got)
	}
}
