package front

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/run"
)

// ticker is a protocol whose events say what they are and when they were written.
type ticker struct{ x *Exchange }

func (t ticker) say(what string) error {
	_, err := fmt.Fprintf(t.x.Events(), "%s@%s ", what, time.Since(t.x.began))
	return err
}

func (t ticker) Heartbeat() error         { return t.say("beat") }
func (t ticker) Fail(e *chat.Error) error { return t.say(e.Code) }

func (t ticker) Send(e run.Event) error {
	switch e.(type) {
	case *run.Delta:
		return t.say("text")
	case *run.Ended:
		return t.say("end")
	}
	return nil
}

func newExchange() (*Exchange, *httptest.ResponseRecorder) {
	response := httptest.NewRecorder()
	c := echo.New().NewContext(httptest.NewRequest(http.MethodPost, "/", nil), response)
	x := NewExchange(c, &Settings{Config: config.Default()}, run.NewRunner(run.Options{Events: event.Sinks{}}))
	x.Key = &config.Key{Profile: config.DefaultProfile()}
	return x, response
}

func TestWhenAStreamBeginsAndBeats(t *testing.T) {
	const s = time.Second
	text, started, ended := &run.Delta{Delta: &chat.Delta{}}, &run.CallStarted{}, &run.CallEnded{}
	for name, tc := range map[string]struct {
		script []any
		status int
		want   string
	}{
		"heartbeats fill every silence":           {[]any{25 * s, text, 12 * s, &run.Ended{}, 60 * s}, 200, "beat@10s beat@20s text@25s beat@35s end@37s"},
		"a slow call begins it":                   {[]any{started, 5 * s, errTooSlow}, 200, "beat@1s request_timeout@5s"},
		"an error keeps its status until it does": {[]any{started, ended, 5 * s, errTooSlow}, 408, `{"error"`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				x, response := newExchange()
				client := x.Relay(ticker{x}, true)
				_ = client.Send(&run.Started{ID: "run_1"})
				var failure error
				for _, step := range tc.script {
					switch step := step.(type) {
					case time.Duration:
						time.Sleep(step)
					case run.Event:
						_ = client.Send(step)
					case error:
						failure = step
					}
				}
				x.End(failure)
				got, _, _ := strings.Cut(strings.TrimSpace(response.Body.String()), ":")
				if got != tc.want || response.Code != tc.status || response.Result().Header.Get("X-Toolgate-Run") != "run_1" {
					t.Errorf("got %d %s with %v, want %d %s", response.Code, got, response.Header(), tc.status, tc.want)
				}
			})
		})
	}
}

func TestNoFileIsServedAsAPage(t *testing.T) {
	for name, want := range map[string]string{
		"a (1).html": "application/octet-stream attachment; filename=a__1_.html",
		"a.svg":      "application/octet-stream attachment; filename=a.svg",
		"dir/a.PNG":  "image/png inline; filename=a.PNG",
	} {
		x, response := newExchange()
		if err := x.SendFile(name, 1, strings.NewReader("1")); err != nil {
			t.Fatal(err)
		}
		if got := response.Header().Get("Content-Type") + " " + response.Header().Get("Content-Disposition"); got != want {
			t.Errorf("%s is served as %q, want %q", name, got, want)
		}
	}
}
