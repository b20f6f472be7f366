package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

func awaitKeyStatus(t *testing.T, c client, status int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint("the key to get status ", status), func() bool { return c.Get("/v1/budget").Status == status })
}

// keysCommand runs toolgate keys, and returns the last line that it printed.
func keysCommand(p *proxy, wantStatus int, args string) string {
	p.t.Helper()
	out, status := p.Run(strings.Fields("keys " + args)...)
	if status != wantStatus {
		p.t.Fatalf("keys %s: exit status %d, want %d: %s", args, status, wantStatus, out)
	}
	return strings.TrimSpace(lastLines(strings.TrimSpace(out), 1))
}

func TestKeysAreManagedOnOneReplicaForAll(t *testing.T) {
	t.Parallel()
	s := setup{Upstream: startModel(t, scripted.Shell).URL, Config: fmt.Sprintf(`
redis: %s
blobs: file://%s
keys: [{name: ops, key: file-secret}]`, testenv.Redis(t).URL(), t.TempDir())}
	a, b := startProxy(t, s), startProxy(t, s)

	first := keysCommand(a, 0, `create team --budget requests=5/total --fields {"inject":"on_request"}`)
	awaitKeyStatus(t, b.As(first), http.StatusOK)
	b.As(first).Ask("hello")

	second := keysCommand(b, 0, "rotate team")
	awaitKeyStatus(t, a.As(second), http.StatusOK)
	a.As(first).Get("/v1/budget").WantError(http.StatusUnauthorized, "invalid_api_key")
	wantContains(t, keysCommand(a, 0, "list"), "team", "1 of 5 requests/total")

	keysCommand(a, 0, "update team --models other-*")
	a.As(second).Chat(completion(user("hello"))).WantError(http.StatusForbidden, "model_not_allowed")
	wantContains(t, keysCommand(a, 1, "update team --tools no_such_tool"), "no_such_tool")
	wantContains(t, keysCommand(a, 1, "revoke ops"), "config file")
	wantContains(t, keysCommand(a, 2, "create x --budget 20"), "usd=20/day")

	keysCommand(a, 0, "revoke team")
	awaitKeyStatus(t, b.As(second), http.StatusUnauthorized)
}

func TestHangupReloadsGoodSettingsOnly(t *testing.T) {
	t.Parallel()
	before, after := startModel(t, scripted.Steps(scripted.Say("before"))), startModel(t, scripted.Steps(scripted.Say("after")))
	const settings = "upstreams: [{base_url: %q}]\nkeys: [{name: team, key: %s}]\nprofiles: {default: {instructions: %s}}"
	p := startProxy(t, setup{Config: fmt.Sprintf(settings, before.URL, "old-secret", "Whisper.")})
	stored := p.As(p.Admin.Post("/admin/keys", object{"name": "stored"}).Want(http.StatusCreated).Get("key").String())

	p.WriteConfig("keyz: []")
	p.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "the complaint", func() bool { return strings.Contains(p.Log(), "did you mean keys?") })
	wantEqual(t, "the answer", p.As("old-secret").Ask("hello").Text(), "before")

	p.WriteConfig(fmt.Sprintf(settings, after.URL, "new-secret", "Shout."))
	p.Signal(syscall.SIGHUP)
	awaitKeyStatus(t, p.As("new-secret"), http.StatusOK)
	p.As("old-secret").Get("/v1/budget").Want(http.StatusUnauthorized)
	wantEqual(t, "the answer", stored.Ask("hello").Text(), "after")
	wantContains(t, string(after.LastRequest().Body), "Shout.")
}

func TestAnOperatorFindsASessionByItsClientsName(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL, Config: "keys: [{name: a, key: secret-a}, {name: b, key: secret-b}]"})
	p.As("secret-a").With("X-Toolgate-Session", "work").Ask("$ echo first")
	wantEqual(t, "the key", p.Admin.Get("/admin/sessions/work").Want(http.StatusOK).Get("key").String(), "a")

	p.As("secret-b").With("X-Toolgate-Session", "work").Ask("$ echo second")
	p.Admin.Get("/admin/sessions/work").WantError(http.StatusBadRequest, "invalid_request")
	wantContains(t, p.Admin.Get("/admin/sessions/work?key=b").Want(http.StatusOK).Body, "echo second")
	p.Admin.Get("/admin/sessions/play").WantError(http.StatusNotFound, "session_not_found")
}
