package testenv

import (
	"net"
	"testing"
	"time"
)

// patience is far longer than anything should take: it only ends a test that has already failed.
const patience = 90 * time.Second

// Eventually polls until done reports true, for conditions in other processes.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// FreeAddr returns a loopback address on which nothing listens. Until the test
// ends, a connection keeps the system from giving its port to anyone who asks for
// any port. A server that names it, with SO_REUSEADDR as is usual, still gets it.
func FreeAddr(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close() })
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { far.Close() })
	listener.Close()
	// A program that another test is just starting has a copy of the listener until it runs.
	addr := listener.Addr().String()
	Eventually(t, addr+" to be free", func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	return addr
}
