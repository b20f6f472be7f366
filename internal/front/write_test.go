package front

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/labstack/echo/v4"
)

// A meteredListener counts the bytes that the server hands to its connections.
type meteredListener struct {
	net.Listener
	sent atomic.Int64
}

type meteredConn struct {
	net.Conn
	sent *atomic.Int64
}

func (l *meteredListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return meteredConn{conn, &l.sent}, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func TestNoClientHasAWholeBodyBeforeTheExchangeEnds(t *testing.T) {
	for _, size := range []int{0, 100, 4 << 10, 100 << 10} {
		var early atomic.Int64
		server := httptest.NewUnstartedServer(nil)
		listener := &meteredListener{Listener: server.Listener}
		server.Listener = listener
		server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = NewExchange(echo.New().NewContext(r, w), nil, nil).SendBody(http.StatusOK, make([]byte, size))
			early.Store(listener.sent.Load())
		})
		server.Start()
		resp, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
		server.Close()
		if all := listener.sent.Load(); err != nil || got != int64(size) || early.Load() == all {
			t.Errorf("a body of %d bytes came as %d (%v), and %d of the response's %d had left early", size, got, err, early.Load(), all)
		}
	}
}
