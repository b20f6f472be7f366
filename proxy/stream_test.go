package proxy

import (
	"bytes"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/chat/chattest"
)

func TestHeartbeatsFillEverySilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		var times []time.Duration
		began := time.Now()
		w := newStreamWriter(writerFunc(func(p []byte) (int, error) {
			times = append(times, time.Since(began))
			return out.Write(p)
		}), "m", false)

		time.Sleep(25 * time.Second)
		if err := w.Delta(chat.Delta{Content: "text"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(12 * time.Second)
		if err := w.Finish(chat.Answer{}, report{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)

		if got, want := fmt.Sprint(times), "[10s 20s 25s 35s 37s]"; got != want {
			t.Errorf("events went out at %s, want %s", got, want)
		}
		if stream, err := chattest.Check(out.Bytes()); err != nil || stream.Content != "text" {
			t.Errorf("got %+v, %v from:\n%s", stream, err, &out)
		}
	})
}

func TestAnErrorKeepsItsStatusUntilTheFirstEvent(t *testing.T) {
	var out bytes.Buffer
	if newStreamWriter(&out, "m", false).fail(errTooSlow) || out.Len() > 0 {
		t.Errorf("a stream that had not begun wrote %q", &out)
	}
}
