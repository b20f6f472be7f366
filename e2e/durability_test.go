//go:build linux

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

// A starter starts a proxy for talkerKeys with more settings, of which sandbox are that section's.
type starter func(m *model, sandbox, config string) *proxy

// onEachStack runs a test on SQLite with native sandboxes, and on Redis with Docker's.
// No back end touches a store, so the other two pairs would try nothing more.
func onEachStack(t *testing.T, test func(*testing.T, starter)) {
	t.Parallel()
	for _, backend := range []string{"native", "docker"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, func(m *model, sandbox, config string) *proxy {
				s := setup{Upstream: m.URL, Backend: backend}
				s.Config = fmt.Sprintf("%ssandbox: {pool_size: 0, image: '%s', %s}\n%s\n", talkerKeys, sandboxenv.Image, sandbox, config)
				if backend == "docker" {
					s.Env = []string{"DOCKER_HOST=" + sandboxenv.Engine(t).DaemonHost(), "XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME")}
					s.Config += "redis: " + testenv.Redis(t).URL()
				}
				return startProxy(t, s)
			})
		})
	}
}

func awaitNoSandbox(p *proxy) {
	testenv.Eventually(p.t, "the sandboxes to be put away", func() bool { return gauge(p, "toolgate_sandboxes") == 0 })
}

func notices(k talk) string { return k.last.Get("toolgate.notices").String() }

const busyDatabase = `import sqlite3
db = sqlite3.connect("data.db", isolation_level=None)
db.execute("create table t as select randomblob(8 << 20) b, 0 n")
db.execute("create table c as select 0 n")
open("/tmp/started", "w").close()
while True: db.execute("update c set n = n + 1")`

func TestABusyDatabaseAndHardLinksOutliveTheirSandbox(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		testenv.Need(t, "python3")
		p := start(startModel(t, handyModel), "idle_timeout: 100ms, background_timeout: 100ms, workspace_size: 32MiB", "")
		named := p.As(talkerKey).With("X-Toolgate-Session", "s")
		named.Do(http.MethodPut, "/v1/sessions/s/files/server.py", busyDatabase).Want(http.StatusOK)
		talk{via: named}.say("$ mkdir a; yes | head -c 14M > a/f; cp -al a b; python3 server.py >/dev/null 2>&1 & until test -e /tmp/started; do sleep 0.05; done")
		awaitNoSandbox(p)
		k := talk{via: named}.say(`$ stat -c 'links=%h' b/f; python3 -c 'import sqlite3; print(*sqlite3.connect("data.db").execute("select *, n > 0 from pragma_integrity_check, c"))'`)
		k.wants("links=2", "('ok',", ", 1)")
		wantEqual(t, "the notices", notices(k), "")
		named.Post("/v1/sessions/s/rollback", object{"checkpoint": "c1"}).Want(http.StatusOK)
	})
}

func TestAJobThatEndsAfterItsAnswerOutlivesARestart(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		p := start(startModel(t, handyModel), "", "")
		k := talk{via: p.As(talkerKey)}.say(`$ (trap 'echo finished > result; exit' TERM; touch /tmp/ready; while :; do sleep 0.02; done) >/dev/null 2>&1 & until test -e /tmp/ready; do :; done`)
		p.Stop()
		p.Start()
		k.say("$ cat result").wants("finished")
	})
}

func TestAnEmptiedBlobsFolderIsSaidOnce(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		p := start(startModel(t, handyModel), "idle_timeout: 100ms", "")
		k := talk{via: p.As(talkerKey).With("X-Toolgate-Session", "s")}.say("$ echo 1 > f")
		awaitNoSandbox(p)
		if err := os.RemoveAll(filepath.Join(p.DataDir, "blobs")); err != nil {
			t.Fatal(err)
		}
		k = k.say("$ echo 2 > g; echo files=$(ls).").wants("files=g.", "starts empty")
		wantContains(t, notices(k), "starts empty", "Earlier tool calls")
		awaitNoSandbox(p)
		wantEqual(t, "the next notices", notices(k.say("$ cat g").wants("2")), "")
	})
}

func mountConfig(folder string) string {
	return fmt.Sprintf("sessions: {quota: 1MiB}\nprofiles: {default: {workspace: {mount: %q}, policy: {mode: auto}}}", folder)
}

func TestAMountOverItsQuotaCanStillBeWorkedIn(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		p := start(startModel(t, handyModel), "", mountConfig(sandboxenv.Folder(t)))
		k := talk{via: p.As(talkerKey)}.isolated(p).say("$ echo 1 > source; head -c 2M /dev/urandom > build")
		wantContains(t, notices(k.wants("build (the workspace is over sessions.quota)")), "rollback won't touch")
		talk{via: k.via}.say("$ echo [$(ls)]").wants("[build source]")
		rewind := k.via.Post("/v1/sessions/"+k.session()+"/rollback", nil).Want(http.StatusOK)
		wantEqual(t, "what the rollback changed", rewind.Get("changed").Raw, `["source"]`)
		wantContains(t, rewind.Get("notice").Str, "build")
		k.say("$ rm build; echo [$(ls)]").wants("[]")
	})
}

func TestPauseAndAbortStopALoopThatWritesToAMount(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		folder := sandboxenv.Folder(t)
		p := start(startModel(t, handyModel), "", mountConfig(folder))
		for _, stop := range []func(session string) response{
			func(session string) response { return p.As(talkerKey).Post("/v1/sessions/"+session+"/abort", nil) },
			func(string) response { return p.Admin.Post("/admin/pause", object{"key": "talker"}) },
		} {
			k := talk{via: p.As(talkerKey)}.say("$ (trap '' TERM; while :; do echo >> log; sleep 0.01; done) >/dev/null 2>&1 &")
			wantEqual(t, "sandboxes", gauge(p, "toolgate_sandboxes"), 1)
			stop(k.session()).Want(http.StatusOK)
			awaitNoSandbox(p)
		}
	})
}

func TestTheModelLearnsOfAnOperatorsRollback(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		m := startModel(t, handyModel)
		p := start(m, "", "")
		k := talk{via: p.As(talkerKey)}.say("$ echo 1 > edited")
		p.Admin.Post("/admin/sessions/"+k.session()+"/rollback", object{}).Want(http.StatusOK)
		k.say("is it done?")
		wantContains(t, m.LastRequest().Prompt(), "is it done?", "rolled back", "edited")
	})
}

func TestAFilePastASessionLimitReachesTheModel(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		m := startModel(t, handyModel)
		p := start(m, "", "profiles: {default: {limits: {session_tool_calls: 1}}}")
		attach := func(text, name string) []object {
			return []object{{"type": "text", "text": text}, {"type": "file", "file": object{"filename": name, "file_data": base64.StdEncoding.EncodeToString([]byte(name))}}}
		}
		talk{via: p.As(talkerKey)}.say(attach("$ cat uploads/early.txt", "early.txt")).say(attach("and this", "late.txt"))
		sent := m.LastRequest().Get("messages").Raw
		wantContains(t, sent, "in the workspace at uploads/early.txt", base64.StdEncoding.EncodeToString([]byte("late.txt")))
		wantEqual(t, "whether the model is told of a file that is not there", strings.Contains(sent, "uploads/late.txt"), false)
	})
}

func TestUploadsTakeNoSandboxAndStopAtTheKeysLimit(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		p := start(startModel(t, handyModel), "", "profiles: {default: {limits: {storage: 1MiB}}}")
		toolless := p.Admin.Post("/admin/keys", object{"name": "toolless", "tools": []string{}}).Want(http.StatusCreated).Get("key").Str
		p.As(toolless).Do(http.MethodPut, "/v1/sessions/s/files/f", "x").WantError(http.StatusBadRequest, "invalid_request")

		put := func(session string) response {
			return p.As(talkerKey).Do(http.MethodPut, "/v1/sessions/"+session+"/files/f", noise(400<<10))
		}
		put("a").Want(http.StatusOK)
		put("b").Want(http.StatusOK)
		put("c").WantError(http.StatusRequestEntityTooLarge, "storage_full")
		wantEqual(t, "sandboxes", gauge(p, "toolgate_sandboxes"), 0)

		k := talk{via: p.As(talkerKey)}.say("$ head -c 900K /dev/urandom > large; echo kept > small")
		wantContains(t, notices(k), "large (the storage, or this key's part of it, is full)")
		talk{via: p.As(strangerKey)}.say("$ head -c 900K /dev/urandom > large; echo fine").wants("fine")
		p.As(talkerKey).Do(http.MethodDelete, "/v1/sessions/a", nil).Want(http.StatusOK)
		put("c").Want(http.StatusOK)
	})
}

func TestAKeyAtItsLimitGetsItsKeptAnswersButKeepsNoMore(t *testing.T) {
	t.Parallel()
	m := startModel(t, func(context.Context, *scripted.Request) scripted.Reply {
		return scripted.Reply{Text: strings.Repeat("long ", 20_000)}
	})
	c := startProxy(t, setup{Upstream: m.URL, Config: talkerKeys + "profiles: {default: {limits: {storage: 1KiB}}}"}).As(talkerKey)
	for range 2 {
		c.With("Idempotency-Key", "first").Chat(completion(user("hi"))).Want(http.StatusOK)
	}
	c.With("Idempotency-Key", "second").Chat(completion(user("hi"))).WantError(http.StatusRequestEntityTooLarge, "storage_full")
	wantEqual(t, "model calls", len(m.Requests()), 1)
	c.Chat(completion(user("hi"))).Want(http.StatusOK)
}

func TestPurgingAKeyLeavesNothingOfIt(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		p := start(startModel(t, handyModel), "", "profiles: {default: {tools: [terminal, memory]}}")
		create := func() client {
			return p.As(p.Admin.Post("/admin/keys", object{"name": "leaver"}).Want(http.StatusCreated).Get("key").Str)
		}
		leaver := create()
		talk{via: leaver.With("X-Toolgate-Session", "s")}.say("$ echo private > f").say(`append_memory {"scope": "project", "content": "private"}`)
		kept := talk{via: p.As(strangerKey)}.say("$ echo public > f")

		p.Admin.Do(http.MethodDelete, "/admin/keys/leaver?purge=true", nil).Want(http.StatusOK)
		p.Admin.Do(http.MethodDelete, "/admin/keys/leaver?purge=true", nil).WantError(http.StatusNotFound, "key_not_found")
		leaver.Get("/v1/sessions/s").Want(http.StatusUnauthorized)
		wantEqual(t, "the sessions", p.Admin.Get("/admin/sessions").Get("data.#.key").Raw, `["stranger"]`)
		folders, _ := filepath.Glob(filepath.Join(p.DataDir, "blobs", "sessions", "*"))
		wantEqual(t, "the keys that have blobs", len(folders), 1)
		heir := talk{via: create()}.say(`read_memory {"scope": "project"}`)
		wantEqual(t, "whether a new key of that name gets the notes", strings.Contains(heir.last.Text(), "private"), false)
		kept.say("$ cat f").wants("public")
	})
}

// announce opens a request that promises a body of size bytes, and sends none.
func announce(p *proxy, key string, size int) (net.Conn, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.URL, "http://"))
	if err == nil {
		_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", chatPath, key, size)
	}
	return conn, err
}

func TestSlowUploadsOfOneKeyLeaveRoomForAnother(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"", "max_requests_in_flight: 8"} {
		p := startProxy(t, setup{Upstream: startModel(t, handyModel).URL, Config: talkerKeys + limits})
		refused := 0
		for range 20 {
			conn, err := announce(p, talkerKey, 30<<20)
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			var version string
			var status int
			if _, _ = fmt.Fscan(conn, &version, &status); status == http.StatusServiceUnavailable {
				refused++
			}
		}
		wantEqual(t, "whether the greedy key was refused some, but not most", refused > 0 && refused < 14, true)
		p.As(strangerKey).Chat(with(completion(user("hello")), "metadata", object{"padding": strings.Repeat("x", 8<<20)})).Want(http.StatusOK)
	}
}

func TestRunsThatWaitForASlowModelDoNotHoldThePool(t *testing.T) {
	onEachStack(t, func(t *testing.T, start starter) {
		waiting, answer := make(chan struct{}), make(chan struct{})
		p := start(startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
			switch {
			case req.Prompt() != "slow":
				return handyModel(ctx, req)
			case req.Round() == 0:
				return scripted.Do(scripted.Bash("echo kept > f"))
			case req.Round() == 1:
				waiting <- struct{}{}
				<-answer
				return scripted.Do(scripted.Bash("cat f"))
			}
			return scripted.Say(req.Last())
		}), "max: 2", "")
		var greedy sync.WaitGroup
		defer greedy.Wait()
		defer close(answer)
		for range 2 {
			greedy.Go(func() {
				resp, err := p.As(talkerKey).Try(t.Context(), http.MethodPost, chatPath, completion(user("slow")))
				if err != nil || !strings.Contains(resp.Text(), "kept") {
					t.Errorf("the greedy key's run got %v, %s", err, resp.Body)
				}
			})
			<-waiting
		}
		talk{via: p.As(strangerKey)}.say("$ echo served").wants("served")
	})
}
