package socket

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"
)

func pair(t *testing.T) (client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, dialErr := Dialer(new(net.Dialer).DialContext)(t.Context(), "tcp", listener.Addr().String())
	server, err = Listener(listener).Accept()
	if err := errors.Join(dialErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func TestMoreThanTheSocketsHoldArrivesWhole(t *testing.T) {
	sent := make([]byte, 16<<20)
	_, _ = rand.Read(sent)
	for _, size := range []int{5000, 1 << 20} {
		client, server := pair(t)
		go func() {
			defer client.Close()
			for piece := range slices.Chunk(sent, size) {
				if n, err := client.Write(piece); n != len(piece) || err != nil {
					t.Errorf("wrote %d of %d: %v", n, len(piece), err)
				}
			}
		}()
		if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("in pieces of %d, got %d bytes: %v", size, len(got), err)
		}
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	for name, tc := range map[string]struct {
		cause func(client, server net.Conn)
		want  error
	}{
		"a deadline": {func(client, _ net.Conn) { _ = client.SetDeadline(time.Unix(1, 0)) }, os.ErrDeadlineExceeded},
		"Close":      {func(client, _ net.Conn) { client.Close() }, net.ErrClosed},
		"a reset": {func(_, server net.Conn) {
			_ = server.(interface{ SetLinger(int) error }).SetLinger(0)
			server.Close()
		}, nil},
	} {
		client, server := pair(t)
		var caused sync.WaitGroup
		caused.Go(func() { tc.cause(client, server) })
		_, readErr := client.Read(make([]byte, 1))
		caused.Wait()
		_, writeErr := client.Write([]byte("x"))
		for op, err := range map[string]error{"read": readErr, "write": writeErr} {
			got, ok := errors.AsType[*net.OpError](err)
			if !ok || got.Op != op || tc.want != nil && !errors.Is(err, tc.want) || got.Timeout() != (name == "a deadline") {
				t.Errorf("after %s, %s gave %v", name, op, err)
			}
		}
	}
}

func TestQuiet(t *testing.T) {
	for name, act := range map[string]func(net.Conn){
		"words":      func(c net.Conn) { _, _ = c.Write([]byte("ab")) },
		"hanging up": func(c net.Conn) { c.Close() },
	} {
		client, server := pair(t)
		if Quiet(client) != CanPeek {
			t.Error("a new connection is not quiet")
		}
		act(server)
		if _, _ = client.Read(make([]byte, 1)); Quiet(client) {
			t.Errorf("it is quiet after %s", name)
		}
	}
}
