package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

const (
	talkerKey   = "talker-key-0123456789abcdef"
	strangerKey = "stranger-key-0123456789abcdef"
	talkerKeys  = "keys: [{name: talker, key: " + talkerKey + "}, {name: stranger, key: " + strangerKey + "}]\n"
)

// handyModel reads the first line of a prompt: "$ COMMAND", ">>> PYTHON" or "TOOL {ARGUMENTS}".
// It answers with the result, without its tags.
func handyModel(_ context.Context, req *scripted.Request) scripted.Reply {
	if req.Round() > 0 {
		return scripted.Say(strings.TrimSpace(resultTags.ReplaceAllString(req.Last(), "\n")))
	}
	line, _, _ := strings.Cut(req.Prompt(), "\n")
	switch verb, rest, _ := strings.Cut(line, " "); {
	case verb == "$":
		return scripted.Do(scripted.Bash(rest))
	case verb == ">>>":
		return scripted.Do(scripted.Tool("execute_code", scripted.Args{"code": rest}))
	case gjson.Valid(rest):
		return scripted.Do(scripted.Call{Name: verb, Arguments: rest})
	}
	return scripted.Say("heard " + line)
}

// A talk is a conversation as a plain client holds it. Saying something returns
// a longer one, so that any earlier point can be continued again.
type talk struct {
	via      client
	messages []object
	last     response
}

func (k talk) next(content any) object {
	return completion(append(slices.Clip(k.messages), user(content))...)
}

func (k talk) say(content any) talk {
	k.via.t.Helper()
	k.last = k.via.Chat(k.next(content)).Want(http.StatusOK)
	k.messages = append(slices.Clip(k.messages), user(content), assistant(k.last.Text()))
	return k
}

func (k talk) on(via client) talk {
	k.via = via
	return k
}

func (k talk) wants(parts ...string) talk {
	k.via.t.Helper()
	wantContains(k.via.t, k.last.Text(), parts...)
	return k
}

func (k talk) session() string { return k.last.Get("toolgate.session").Str }

// isolated ends the test unless the talk's sandbox is blind to the host's files.
func (k talk) isolated(p *proxy) talk {
	k.via.t.Helper()
	if k = k.say(fmt.Sprintf("$ test -e %q || echo sealed in $PWD", p.ConfigFile)); !strings.Contains(k.last.Text(), "sealed in /workspace") {
		k.via.t.Fatalf("the sandbox is not isolated: %s", k.last.Text())
	}
	return k
}

func TestAnSDKsConversationSurvivesAKill(t *testing.T) {
	t.Parallel()
	python := sdkPython(t)
	testenv.Need(t, "python3")
	m := startModel(t, handyModel)
	p := startProxy(t, setup{Upstream: m.URL, Config: talkerKeys})
	history := filepath.Join(t.TempDir(), "history.json")
	say := func(messages ...string) []gjson.Result {
		args := append([]string{filepath.Join("sdk", "session_client.py"), history}, messages...)
		return gjson.Parse(runSDK(t, p, talkerKey, exec.CommandContext(t.Context(), python, args...))).Array()
	}

	answers := say(
		`>>> import csv; total = sum(int(r["amount"]) for r in csv.DictReader(open("uploads/sales.csv"))); open("total", "w").write(str(total)); total`,
		`>>> open("double", "w").write(str(total + int(open("total").read()))); total * 2`)
	wantContains(t, answers[0].Str, "1545")
	wantContains(t, answers[1].Str, "3090")
	wantContains(t, m.Requests()[0].Prompt(), "uploads/sales.csv")

	p.Kill()
	p.Start()
	wantContains(t, say(`$ cat uploads/sales.csv double`)[0].Str, "south,345", "3090", "variables")
	results := m.LastRequest().Results()
	wantEqual(t, "the count of tool results that the model has", len(results), 3)
	wantContains(t, strings.Join(results[:2], ""), "1545", "3090")
}

func TestSessions(t *testing.T) {
	t.Parallel()
	// "# meet" makes the model wait for a second request, and "# hang" for its client to leave.
	var meeting sync.WaitGroup
	meeting.Add(2)
	hanging := make(chan struct{})
	m := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		switch prompt := req.Prompt(); {
		case req.Round() == 1 && strings.HasSuffix(prompt, "# meet"):
			meeting.Done()
			meeting.Wait()
		case req.Round() == 1 && strings.HasSuffix(prompt, "# hang"):
			close(hanging)
			<-ctx.Done()
		}
		return handyModel(ctx, req)
	})
	p := startProxy(t, setup{Upstream: m.URL, Config: talkerKeys + "profiles: {default: {tools: [terminal, code, files, planning, memory]}}"})
	run := func(name string, test func(t *testing.T, fresh talk)) {
		t.Run(name, func(t *testing.T) {
			test(t, talk{via: p.In(t).As(talkerKey), messages: []object{{"role": "system", "content": name}}})
		})
	}

	run("regenerating starts from the files as they were", func(t *testing.T, fresh talk) {
		first := fresh.say("$ echo -n one > f")
		const grow = "$ echo -n +more >> f; echo [$(cat f)]"
		second := first.say(grow).wants("[one+more]")
		wantEqual(t, "the second turn's session", second.session(), first.session())
		wantEqual(t, "whether a regenerate forked", first.say(grow).wants("[one+more]").session() != first.session(), true)

		third := second.say("$ echo -n +third >> f")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-hanging; cancel() }()
		if _, err := third.via.Try(ctx, http.MethodPost, chatPath, third.next("$ echo spoiled > f # hang")); err == nil {
			t.Fatal("the cancelled request was answered")
		}
		third.say(grow).wants("[one+more+third+more]")
	})

	run("keys and end users share nothing", func(t *testing.T, fresh talk) {
		ann := fresh.via.With("X-Toolgate-User", "ann")
		told := fresh.on(ann).say(`append_memory {"scope": "user", "content": "ann likes plums"}`).say("$ echo $((6 * 7)) > private")
		const look = "$ cat private || echo missing"
		told.say(`read_memory {"scope": "user"}`).wants("plums").say(look).wants("42")
		for _, other := range []client{ann.As(strangerKey), ann.With("X-Toolgate-User", "bob")} {
			told.on(other).say(look).wants("missing")
			wantEqual(t, "the count of tool results", len(m.LastRequest().Results()), 1)
			wantEqual(t, "whether the memory leaked", strings.Contains(told.on(other).say(`read_memory {"scope": "user"}`).last.Text(), "plums"), false)
			other.Get("/v1/sessions/"+told.session()).WantError(http.StatusNotFound, "session_not_found")
		}
	})

	run("identical requests at once get a sandbox each", func(t *testing.T, fresh talk) {
		body := fresh.say("$ echo start > f").next("$ echo mine >> f; echo [$(cat f)] # meet")
		one, two := inBackground(t.Context(), fresh.via, body), inBackground(t.Context(), fresh.via, body)
		a, b := (<-one).Want(http.StatusOK), (<-two).Want(http.StatusOK)
		wantContains(t, a.Text(), "[start mine]")
		wantContains(t, b.Text(), "[start mine]")
		wantEqual(t, "whether they had one session", a.Get("toolgate.session").Str == b.Get("toolgate.session").Str, false)
	})

	run("a wiped workspace comes back byte for byte", func(t *testing.T, fresh talk) {
		testenv.Need(t, "python3")
		const describe = `$ find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f -exec sha256sum {} + | sort`
		made := fresh.isolated(p).say("$ mkdir -p a/empty; head -c 99999 /dev/urandom > a/data; chmod 750 a/data; ln -s a/data link; touch .blank").say(describe).wants("./a/empty d")
		wiped := made.say(`>>> import shutil; shutil.rmtree("/workspace", ignore_errors=True)`).say("$ echo [$(ls -A)]").wants("[]")
		back := wiped.say("rollback {}").wants("a/data").say(describe)
		wantEqual(t, "the workspace", back.last.Text(), made.last.Text())
		back.say("rollback {}").say("$ echo [$(ls -A)]").wants("[]")
	})

	run("a question takes the next message, and notes carry over", func(t *testing.T, fresh talk) {
		asked := fresh.say(`scratchpad {"content": "paint the shed"}`).say(`ask_question {"question": "Which colour?"}`).wants("Which colour?")
		wantEqual(t, "the stop", asked.last.Get("toolgate.stopped").Str, "question")
		asked.say("green").wants("green").say("scratchpad {}").wants("paint the shed")
		wantEqual(t, "the roles", strings.Join(m.LastRequest().Roles()[5:9], " "), "user assistant tool assistant")
		wantContains(t, m.LastRequest().Results()[1], "green")
	})

	run("files go in and out, and DELETE removes them", func(t *testing.T, fresh talk) {
		owner, files := fresh.via, "/v1/sessions/report/files"
		owner.Do(http.MethodPut, files+"/in/page.html", "<script>needle</script>").Want(http.StatusOK)
		made := fresh.on(owner.With("X-Toolgate-Session", "report")).say("$ mkdir outputs; cp in/page.html 'outputs/my page.html'; echo x > plot.png")
		link := made.last.Get("toolgate.files.0.url").Str
		made.wants("]("+link+")", "![plot.png](")
		anonymous := client{t: t}
		page := anonymous.Get(link).Want(http.StatusOK)
		wantEqual(t, "the linked file", page.Body, "<script>needle</script>")
		wantContains(t, fmt.Sprint(page.Header), "application/octet-stream", "attachment", "nosniff", "sandbox")

		transcript := owner.Get("/v1/sessions/report").Want(http.StatusOK)
		wantEqual(t, "the roles", transcript.Get("messages.#.role").Raw, `["system","user","assistant","tool","assistant"]`)
		owner.Post("/v1/sessions/report/rollback", object{"checkpoint": transcript.Get("checkpoints.1.id").Str}).Want(http.StatusOK)
		wantEqual(t, "the files", owner.Get(files).Get("data.#.path").Raw, `["in","in/page.html"]`)
		wantEqual(t, "the file", owner.Get(files+"/in/page.html").Body, page.Body)

		blobs := filepath.Join(p.DataDir, "blobs", "sessions", "*", transcript.Get("uid").Str)
		stored, _ := filepath.Glob(blobs)
		wantEqual(t, "the count of its folders in blobs", len(stored), 1)
		owner.Do(http.MethodDelete, "/v1/sessions/report", nil).Want(http.StatusOK)
		stored, _ = filepath.Glob(blobs)
		wantEqual(t, "that count after DELETE", len(stored), 0)
		owner.Get(files).WantError(http.StatusNotFound, "session_not_found")
		anonymous.Get(link).Want(http.StatusNotFound)
	})
}
