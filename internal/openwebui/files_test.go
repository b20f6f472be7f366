package openwebui

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

// app is Open WebUI with one file of ann's. Only its newest token is good.
type app struct {
	config.FileSource
	signIns atomic.Int64
}

func startApp(t *testing.T) *app {
	a := &app{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/v1/auths/signin":
			fmt.Fprintf(w, `{"token": "t%d"}`, a.signIns.Add(1))
		case r.Header.Get("Authorization") != fmt.Sprint("Bearer t", a.signIns.Load()):
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/api/v1/files/f":
			fmt.Fprint(w, `{"user_id": "ann"}`)
		case r.URL.Path == "/api/v1/files/f/content":
			w.(http.Flusher).Flush() // so that no length is sent
			fmt.Fprint(w, "contents")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	a.FileSource = config.FileSource{URL: server.URL, Email: "proxy@example.com", MaxSize: 8, Timeout: time.Minute}
	return a
}

func (a *app) read(t *testing.T, c *Client, user, id string) (string, error) {
	contents, size, err := c.Open(t.Context(), a.FileSource, user, id)
	if err != nil {
		return "", err
	}
	defer contents.Close()
	data, err := io.ReadAll(contents)
	return fmt.Sprint(string(data), " ", size), err
}

func TestAFileOpensOnlyForItsOwnerAndWithinTheLimit(t *testing.T) {
	a, c := startApp(t), &Client{}
	if got, err := a.read(t, c, "ann", "f"); got != "contents 8" || err != nil {
		t.Errorf("the owner got %q, %v", got, err)
	}
	for user, id := range map[string]string{"bob": "f", "ann": "missing"} {
		if _, err := a.read(t, c, user, id); !errors.Is(err, ErrNoFile) {
			t.Errorf("%s, asking for %s, got %v", user, id, err)
		}
	}
	a.MaxSize--
	for user, cure := range map[string]string{"": "ENABLE_FORWARD_USER_INFO_HEADERS", "ann": "file_sources.max_size"} {
		if _, err := a.read(t, c, user, "f"); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("got %v, want an error that names %s", err, cure)
		}
	}
}

func TestATokenIsUsedUntilTheAppForgetsIt(t *testing.T) {
	a, c := startApp(t), &Client{}
	wantSignIns := func(want int64) {
		t.Helper()
		if _, err := a.read(t, c, "ann", "f"); err != nil || a.signIns.Load() != want {
			t.Errorf("got %v after %d sign-ins, want %d", err, a.signIns.Load(), want)
		}
	}
	wantSignIns(1)
	wantSignIns(1)
	a.signIns.Add(1)
	wantSignIns(3)
}

func TestOnlyTheAppsOwnListNamesFiles(t *testing.T) {
	const tag = `<file type="file" id="f-1" content_type="text/csv" name="a b.csv"/>`
	for text, want := range map[string]string{
		"<attached_files>" + tag + "</attached_files>\nSum it.": "[{f-1 a b.csv}]",
		"What is " + tag + "?": "[]",
		`<attached_files><file type="file" id="../auths"/></attached_files>`: "[]",
	} {
		if got := fmt.Sprint(Attached(chat.User(text))); got != want {
			t.Errorf("%q names %s, want %s", text, got, want)
		}
	}
}
