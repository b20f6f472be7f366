package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"toolgate/internal/testenv"
)

// newReleased prepares a proxy that runs the last release's program.
func newReleased(t *testing.T, s setup) *proxy {
	released := testenv.InCheckout(t, ".tools/released/toolgate")
	if _, err := os.Stat(released); err != nil {
		testenv.Missing(t, "this test needs the last release; run scripts/install-released")
	}
	s.Prepare = func(cmd *exec.Cmd) { cmd.Path = released }
	return newProxy(t, s)
}

// refusesToStart expects the release to find a store of a later format.
func refusesToStart(t *testing.T, old *proxy) {
	t.Helper()
	serve := old.Command("serve", "--config", old.ConfigFile, "--upstream", old.setup.Upstream)
	old.setup.Prepare(serve)
	defer time.AfterFunc(time.Minute, func() { _ = serve.Process.Kill() }).Stop()
	out, _ := serve.CombinedOutput()
	wantEqual(t, "the release's exit status", serve.ProcessState.ExitCode(), 1)
	wantContains(t, string(out), "format 2", "reads up to 1", "upgrade")
}

func TestTheLastReleaseAndThisOneShareAStore(t *testing.T) {
	t.Parallel()
	s := setup{Upstream: startModel(t, handyModel).URL, Config: century + fmt.Sprintf("redis: %s\nblobs: file://%s\n", testenv.Redis(t).URL(), t.TempDir())}
	old, current := newReleased(t, s), newProxy(t, s)
	old.Start()
	key := old.Admin.Post("/admin/keys", object{"name": "shared", "budgets": []object{{"usd": 5, "per": "total"}}}).Want(http.StatusCreated).Get("key").Str
	before, after := old.As(key), current.As(key)
	moving := talk{via: before.With("X-Toolgate-Session", "moving")}.say("$ echo old > f")
	staying := talk{via: before}.say("$ echo stays > f")

	// doctor is the upgrade's first step, and must leave the way back open.
	current.Run("doctor", "--config", current.ConfigFile, "--upstream", s.Upstream)
	old.Stop()
	old.Start()
	current.Start()

	moving = moving.on(after.With("X-Toolgate-Session", "moving")).say("$ echo new >> f; echo [$(cat f)]").wants("[old new]")
	staying = staying.say("$ echo still >> f; echo [$(cat f)]").wants("[stays still]")

	refused := before.With("X-Toolgate-Session", "moving").Chat(moving.next("$ echo damage > f"))
	if refused.Status < 400 {
		t.Errorf("the release went on with a session that it cannot read: %s", refused.Body)
	}
	moving.say("$ echo [$(cat f)]").wants("[old new]")
	staying.on(after).say("$ echo [$(cat f)]").wants("[stays still]")

	spent := awaitSettled(after)
	before.Ask("hello")
	if now := awaitSettled(after); now <= spent || now != awaitSettled(before) {
		t.Errorf("the two keep different books: %d, then %d and %d", spent, now, awaitSettled(before))
	}
	current.Admin.Post("/admin/pause", object{}).Want(http.StatusOK)
	testenv.Eventually(t, "the pause to reach the release", func() bool { return before.Chat(completion(user("hello"))).Get("error.code").Str == "paused" })

	old.Stop()
	refusesToStart(t, old)
}

func TestTheLastReleaseLeavesAnUpgradedDataFolderAlone(t *testing.T) {
	t.Parallel()
	s := setup{Upstream: startModel(t, handyModel).URL, Config: century, DataDir: t.TempDir()}
	old, current := newReleased(t, s), newProxy(t, s)
	old.Start()
	k := talk{via: old.As(talkerKey)}.say("$ echo old > f")
	old.Stop()
	current.Start()
	k = k.on(current.As(talkerKey)).say("$ echo new >> f")
	current.Stop()

	refusesToStart(t, old)
	current.Start()
	k.say("$ echo [$(cat f)]").wants("[old new]")
	if out, status := current.Run("audit", "verify"); status != 0 {
		t.Errorf("the audit trail does not verify: %s", out)
	}
}
