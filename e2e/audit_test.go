package e2e

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
)

const (
	gateKey  = "gate-key-0123456789abcdef"
	gateKeys = "keys: [{name: team, key: " + gateKey + "}]\n"
)

// trailFiles lists a proxy's audit files, oldest first.
func trailFiles(p *proxy) []string {
	files, _ := filepath.Glob(filepath.Join(p.DataDir, "audit", "*.jsonl"))
	return files
}

func trailText(p *proxy) string {
	p.t.Helper()
	var all []byte
	for _, file := range trailFiles(p) {
		text, err := os.ReadFile(file)
		if err != nil {
			p.t.Fatal(err)
		}
		all = append(all, text...)
	}
	return string(all)
}

// trailOf joins one field of all the records of an event.
func trailOf(p *proxy, event, field string) string {
	p.t.Helper()
	var values []string
	for line := range strings.Lines(trailText(p)) {
		if gjson.Get(line, "event").Str == event {
			values = append(values, gjson.Get(line, field).String())
		}
	}
	return strings.Join(values, " ")
}

func TestRunIsRetoldFromTheAuditFileAlone(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Steps(
		scripted.Do(scripted.Bash("echo 42 > n.txt; cat n.txt; exit 3")),
		scripted.Do(scripted.Bash("history -c")),
		scripted.Do(scripted.Tool("read_file", scripted.Args{})),
		scripted.Say("the final words"),
	))
	p := startProxy(t, setup{Upstream: m.URL, Config: gateKeys + "models: [{name: scripted, input_usd_per_mtok: 2, output_usd_per_mtok: 8}]"})
	answer := p.As(gateKey).Chat(with(completion(user("a private prompt")), "user", "ann")).Want(200)
	p.Kill() // Nothing may be waiting in a buffer.

	var story []string
	var bill float64
	for line := range strings.Lines(trailText(p)) {
		r := gjson.Parse(line)
		if r.Get("request").Str != answer.Header.Get("X-Request-Id") {
			continue
		}
		wantEqual(t, "who asked", r.Get("key").Str+"/"+r.Get("user").Str, "team/ann")
		switch event := r.Get("event").Str; event {
		case "llm_call":
			story = append(story, "the model "+r.Get("model").Str+" ends with "+r.Get("finish_reason").Str)
			bill += (r.Get("tokens.input").Num*r.Get("usd_per_mtok.input").Num + r.Get("tokens.output").Num*r.Get("usd_per_mtok.output").Num) / 1e6
		case "permission_decision":
			story = append(story, r.Get("verdict").Str+": "+gjson.Get(r.Get("arguments").Str, "command").Str)
		case "tool_result":
			story = append(story, r.Get("tool").Str+" is "+r.Get("outcome").Str)
			wantEqual(t, "the session", r.Get("session").Str, answer.Get("toolgate.session").Str)
			if r.Get("exit_status").Exists() {
				story = append(story, fmt.Sprintf("it printed %.2s and exited with %d", r.Get("result").Str, r.Get("exit_status").Int()))
				wantEqual(t, "whether it names its sandbox and duration", r.Get("sandbox").Str != "" && r.Get("duration_ms").Num > 0, true)
			}
		case "checkpoint":
			if r.Get("paths_changed").Int() > 0 {
				story = append(story, "a checkpoint of "+r.Get("paths_changed").Raw+" path")
			}
		default:
			story = append(story, event)
		}
	}
	want := []string{
		"the model scripted ends with tool_calls", "session_start",
		"allow: echo 42 > n.txt; cat n.txt; exit 3", "run_bash is error", "it printed 42 and exited with 3", "a checkpoint of 1 path",
		"the model scripted ends with tool_calls", "deny: history -c", "run_bash is denied",
		"the model scripted ends with tool_calls", "validation_error", "read_file is invalid",
		"the model scripted ends with stop", "session_end",
	}
	if !slices.Equal(story, want) {
		t.Errorf("the trail tells:\n%s\n\nwant:\n%s", strings.Join(story, "\n"), strings.Join(want, "\n"))
	}
	if cost := answer.Get("toolgate.cost_usd").Num; cost == 0 || math.Abs(bill-cost) > 1e-9 {
		t.Errorf("the trail explains $%v of a cost of $%v", bill, cost)
	}
	for _, private := range []string{"a private prompt", "the final words", gateKey} {
		wantEqual(t, "whether the trail holds "+private, strings.Contains(trailText(p), private), false)
	}
}

func TestAuditVerify(t *testing.T) {
	t.Parallel()
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL})
	verify := func(wantStatus int, parts ...string) {
		t.Helper()
		out, status := p.Run("audit", "verify", "--data-dir", p.DataDir)
		wantEqual(t, "the exit status", status, wantStatus)
		wantContains(t, out, parts...)
	}
	edit := func(change func([]byte) []byte) {
		t.Helper()
		text, err := os.ReadFile(trailFiles(p)[0])
		if err == nil {
			err = os.WriteFile(trailFiles(p)[0], change(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	p.Ask("hello")
	verify(0, "ok")

	p.Kill()
	edit(func(text []byte) []byte { return append(text, `{"ts":"20`...) })
	p.Start()
	p.Ask("hello again")
	verify(0, "ok", "torn")

	edit(func(text []byte) []byte {
		return bytes.Replace(text, []byte(`"event":"config"`), []byte(`"event":"other"`), 1)
	})
	verify(1, trailFiles(p)[0]+":1:")
}
