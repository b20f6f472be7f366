package audit

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/secret"
)

var (
	roomy = config.Audit{Content: true, Retention: 24 * time.Hour, MaxFileSize: 64 * config.MiB}
	tight = config.Audit{Content: true, Retention: 24 * time.Hour, MaxFileSize: 700} // three records
	scope = event.Scope{Key: "team", User: "ann", Request: "req_1", Session: "s_1"}
)

const password = `pass"word-123`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, settings config.Audit) *Log {
	t.Helper()
	l, err := Open(dir, settings, secret.NewMasker([]string{password}))
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func emit(t testing.TB, l *Log, n int) {
	t.Helper()
	for i := range n {
		if err := l.Emit(t.Context(), scope, event.Rollback{To: fmt.Sprint("c", i)}); err != nil {
			t.Error(err)
		}
	}
}

// crash lets go of the chain as a killed process would.
func crash(t *testing.T, l *Log) {
	l.chain.endFile()
	must(t, l.chain.lock.Unlock())
	l.chain = nil
}

func lines(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile(name)
	must(t, err)
	return slices.Collect(strings.Lines(string(text)))
}

func editLines(t *testing.T, name string, edit func([]string) []string) {
	t.Helper()
	must(t, os.WriteFile(name, []byte(strings.Join(edit(lines(t, name)), "")), 0o600))
}

// recordOf returns the one record that the event leaves.
func recordOf(t *testing.T, settings config.Audit, e event.Event) map[string]any {
	t.Helper()
	l := open(t, t.TempDir(), settings)
	must(t, l.Emit(t.Context(), scope, event.RequestStart{})) // not audited
	must(t, l.Emit(t.Context(), scope, e))
	var record map[string]any
	must(t, json.Unmarshal([]byte(strings.Join(lines(t, l.chain.place.file(1)), "")), &record))
	return record
}

func wantFields(t *testing.T, record, want map[string]any) {
	t.Helper()
	for name, value := range want {
		if record[name] != value {
			t.Errorf("%s is %#.80v, want %#.80v", name, record[name], value)
		}
	}
}

func verified(t *testing.T, dir string, records ...int) []Summary {
	t.Helper()
	summaries, err := Verify(dir)
	must(t, err)
	if !slices.EqualFunc(summaries, records, func(s Summary, n int) bool { return s.Records == n }) {
		t.Fatalf("got %+v, want chains of %v records", summaries, records)
	}
	return summaries
}

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestRecord(t *testing.T) {
	record := recordOf(t, roomy, event.ToolResult{
		Call: event.Call{ID: "c1", Tool: "run_bash"}, Outcome: "ok", ExitStatus: new(0), Duration: 1500 * time.Microsecond,
		Result: "<a>\n\"é\\\x1b\u2028\xff " + password,
	})
	wantFields(t, record, map[string]any{
		"event": "tool_result", "key": "team", "user": "ann", "request": "req_1", "session": "s_1", "v": 1.0,
		"prev": strings.Repeat("0", 64), "call": "c1", "exit_status": 0.0, "duration_ms": 1.5,
		"result": "<a>\n\"é\\\x1b\u2028\uFFFD " + secret.Placeholder,
	})
	if _, err := time.Parse(time.RFC3339, record["ts"].(string)); err != nil {
		t.Error(err)
	}
}

func TestACallIsWrittenAsItsTagsSay(t *testing.T) {
	var full event.LLMCall
	n := 0
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch n++; {
		case v.CanInt():
			v.SetInt(int64(n))
		case v.CanFloat():
			v.SetFloat(float64(n) / 8)
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(fmt.Sprintln(n, password))
		default:
			for _, field := range v.Fields() {
				fill(field)
			}
		}
	}
	fill(reflect.ValueOf(&full).Elem())
	enc := encoder{secret.NewMasker([]string{password}), true}
	for _, call := range []event.LLMCall{{}, {Estimated: true}, full} {
		var got, want record
		enc.call(&got, &call)
		if must(t, enc.members(&want, call)); string(got.body) != string(want.body) {
			t.Errorf("got  %s\nwant %s", got.body, want.body)
		}
	}
}

func TestLongResultsAreCutAndArgumentsAreNot(t *testing.T) {
	long := strings.Repeat("€", 5000)
	wantFields(t, recordOf(t, roomy, event.ToolResult{Result: long}),
		map[string]any{"result": long[:8190], "result_bytes": 15000.0, "result_sha256": sum(long)})
	wantFields(t, recordOf(t, roomy, event.PermissionDecision{Arguments: long}), map[string]any{"arguments": long})
}

func TestWithoutContent(t *testing.T) {
	settings := roomy
	settings.Content = false
	wantFields(t, recordOf(t, settings, event.PermissionDecision{Arguments: "{}", Verdict: "allow"}),
		map[string]any{"arguments": nil, "arguments_bytes": 2.0, "arguments_sha256": sum("{}"), "verdict": "allow"})
	wantFields(t, recordOf(t, settings, event.ToolResult{Result: "hi"}), map[string]any{"result": nil, "result_sha256": sum("hi")})
}

func TestChainSpansFilesAndRestarts(t *testing.T) {
	dir := t.TempDir()
	for run := range 4 {
		l := open(t, dir, tight)
		emit(t, l, 4)
		if run%2 == 0 {
			crash(t, l)
		}
		must(t, l.Close())
	}
	summary := verified(t, dir, 16)[0]
	if last := lines(t, place{dir, 0}.file(6)); summary.Files != 6 || summary.Head != sum(strings.TrimSpace(last[0])) {
		t.Errorf("got %+v, want 6 files and the last line's hash", summary)
	}
}

func TestResumesAfterAHugeRecord(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, roomy)
	emit(t, l, 1)
	must(t, l.Emit(t.Context(), scope, event.PermissionDecision{Arguments: strings.Repeat("a", 200<<10)}))
	crash(t, l)
	emit(t, open(t, dir, roomy), 1)
	verified(t, dir, 3)
}

func TestWritersShareAFolder(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for _, l := range []*Log{open(t, dir, tight), open(t, dir, roomy)} {
		for range 4 {
			writers.Go(func() { emit(t, l, 25) })
		}
	}
	writers.Wait()
	verified(t, dir, 100, 100)
}

func TestTornLineIsReportedAndTheChainGoesOn(t *testing.T) {
	dir := t.TempDir()
	for file := 1; file <= 2; file++ {
		l := open(t, dir, roomy)
		emit(t, l, 1+2*(2-file)) // The second time, the torn line is all that the file holds.
		crash(t, l)
		editLines(t, place{dir, 0}.file(file), func(l []string) []string { return append(l[:len(l)-1], l[len(l)-1][:40]) })
	}
	emit(t, open(t, dir, roomy), 2)
	want := []Position{{place{dir, 0}.file(1), 3}, {place{dir, 0}.file(2), 1}}
	if got := verified(t, dir, 4)[0].Torn; !slices.Equal(got, want) {
		t.Errorf("torn lines: got %v, want %v", got, want)
	}
}

func TestVerifyNamesTheFirstBrokenRecord(t *testing.T) {
	change := func(i int) func([]string) []string {
		return func(l []string) []string { l[i] = strings.Replace(l[i], "ann", "bob", 1); return l }
	}
	for name, c := range map[string]struct {
		file       int
		edit       func([]string) []string // nil removes the file
		inFile, at int
	}{
		"changed":            {2, change(1), 2, 2},
		"changed at the end": {3, change(2), 3, 3},
		"line removed":       {2, func(l []string) []string { return slices.Delete(l, 1, 2) }, 2, 1},
		"start removed":      {1, func(l []string) []string { return l[1:] }, 1, 1},
		"end removed":        {3, func(l []string) []string { return l[:2] }, 3, 2},
		"garbled":            {2, func(l []string) []string { l[2] = "{\n"; return l }, 2, 3},
		"file removed":       {2, nil, 3, 1},
		"first file removed": {1, nil, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := place{t.TempDir(), 0}
			l := open(t, p.dir, tight)
			emit(t, l, 9)
			must(t, l.Close())
			if c.edit == nil {
				must(t, os.Remove(p.file(c.file)))
			} else {
				editLines(t, p.file(c.file), c.edit)
			}
			for range 2 { // A restart does not heal it.
				_, err := Verify(p.dir)
				if broken, ok := errors.AsType[*Break](err); !ok || broken.Position != (Position{p.file(c.inFile), c.at}) {
					t.Fatalf("got %v, want a break in file %d at line %d", err, c.inFile, c.at)
				}
				l = open(t, p.dir, tight)
				emit(t, l, 1)
				must(t, l.Close())
			}
		})
	}
}

func TestRetention(t *testing.T) {
	dir := t.TempDir()
	mine, abandoned := open(t, dir, tight), open(t, dir, tight)
	emit(t, mine, 7)
	emit(t, abandoned, 2)
	must(t, abandoned.Close())
	old := []string{place{dir, 0}.file(1), place{dir, 0}.file(2), place{dir, 1}.file(1)}
	for _, name := range old {
		must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-25*time.Hour)))
	}
	mine.expire()
	left, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	must(t, err)
	if slices.ContainsFunc(left, func(name string) bool { return slices.Contains(old, name) }) {
		t.Errorf("old files are left: %q", left)
	}
	verified(t, dir, 2, 1) // Each chain has gained an audit_expired.
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(place{dir, 0}.file(1), []byte(`{"v":2}`+"\n"), 0o600))
	_, openErr := Open(dir, roomy, nil)
	_, verifyErr := Verify(dir)
	for _, err := range []error{openErr, verifyErr} {
		if err == nil || !strings.Contains(err.Error(), "format 2") {
			t.Errorf("got %v, want the format named", err)
		}
	}
}

func BenchmarkEmit(b *testing.B) {
	l := open(b, b.TempDir(), roomy)
	call := event.LLMCall{Operation: "chat", Upstream: "openai", Model: "m", Outcome: "ok", CostUSD: 0.0031, ToolsHash: sum("")}
	b.ReportAllocs()
	for b.Loop() {
		must(b, l.Emit(context.Background(), scope, call))
	}
}
