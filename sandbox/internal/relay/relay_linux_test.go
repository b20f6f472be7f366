package relay

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAddressesThatTakeNoConnectionAreOutOfReach(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addresses := []string{listener.Addr().String()}
	if reached, err := awaitIsolation(addresses, 0); reached != addresses[0] || err != nil {
		t.Errorf("with a listener, reached %q: %v", reached, err)
	}
	listener.Close()
	if reached, err := awaitIsolation(addresses, 0); reached != "" || err != nil {
		t.Errorf("without one, reached %q: %v", reached, err)
	}
	for _, proofOfNothing := range [][]string{nil, {":"}, {"localhost:80"}} {
		if _, err := awaitIsolation(proofOfNothing, 0); err == nil {
			t.Errorf("%q passed for a proof", proofOfNothing)
		}
	}
}

func TestRelayLivesAsLongAsTheHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proxy, in := net.Pipe()
		silent, _ := net.Pipe()
		defer proxy.Close()
		defer silent.Close()
		var got bytes.Buffer
		go func() {
			for _, data := range []string{"a", "", "", "", "", "", "", "bc"} {
				_, _ = proxy.Write(AppendFrame(nil, []byte(data)))
				time.Sleep(Heartbeat)
			}
		}()
		began := time.Now()
		err := join(struct {
			io.Reader
			io.Writer
		}{silent, &got}, in, io.Discard)
		synctest.Wait()
		if lived := time.Since(began); !errors.Is(err, errSilence) || lived != 11*Heartbeat || got.String() != "abc" {
			t.Errorf("passed on %q, and ended after %v with %v", &got, lived, err)
		}
	})
}
