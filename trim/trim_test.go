package trim

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

// TestMain fixes the seed, so that a run can be repeated. Flags given to go test win.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// A history numbers its messages, in the field n, so that they can be told apart.
type history []Message

func (h *history) add(own bool, fields string) {
	raw := fmt.Appendf(nil, `{%s,"n":%d}`, fields, len(*h))
	*h = append(*h, Message{JSON: raw, Own: own, TextBytes: len(raw)})
}

func (h *history) say(role string, size int) {
	h.add(false, fmt.Sprintf(`"role":%q,"content":%q`, role, filler(size)))
}

// round adds a call for each size, and results of those sizes.
func (h *history) round(own bool, sizes ...int) {
	first, calls := len(*h), []string{}
	for i := range sizes {
		calls = append(calls, fmt.Sprintf(`{"id":"%d.%d","function":{"name":"run_bash","arguments":"{}"}}`, first, i))
	}
	h.add(own, `"role":"assistant","tool_calls":[`+strings.Join(calls, ",")+`]`)
	for i, size := range sizes {
		h.add(own, fmt.Sprintf(`"role":"tool","tool_call_id":"%d.%d","content":"<r>%s</r>"`, first, i, filler(size)))
	}
}

func filler(size int) string { return strings.Repeat("añb€", size/7) }

func field(m Message, path string) string { return gjson.GetBytes(m.JSON, path).String() }

func same(a, b Message) bool { return bytes.Equal(a.JSON, b.JSON) }

func startsWith(messages, prefix []Message) bool {
	return len(messages) >= len(prefix) && slices.EqualFunc(messages[:len(prefix)], prefix, same)
}

func has(messages []Message, m Message) bool {
	return slices.ContainsFunc(messages, func(other Message) bool { return same(m, other) })
}

func task(rounds, resultSize int) history {
	var h history
	h.say("system", 100)
	h.say("user", 100)
	for range rounds {
		h.round(true, resultSize)
	}
	return h
}

func fit(t *testing.T, h history, o Options) Result {
	t.Helper()
	result, err := Fit(h, o)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAHistoryThatFitsIsNotEvenParsed(t *testing.T) {
	h := history{{JSON: []byte("not JSON"), Own: true, TextBytes: 3200}}
	for _, o := range []Options{{Window: 1000, CutClient: true}, {CutClient: true}} {
		if result := fit(t, h, o); result.Changed() || result.After != 800 {
			t.Errorf("got %+v", result)
		}
		if allocations := testing.AllocsPerRun(5, func() { _, _ = Fit(h, o) }); allocations > 0 {
			t.Errorf("it takes %v allocations", allocations)
		}
	}
}

func TestOldResultsShrinkFirst(t *testing.T) {
	h := task(13, 4000)
	result := fit(t, h, Options{Window: 16_000})
	if result.Shrunk == 0 || result.Dropped > 0 || result.ClientCut {
		t.Fatalf("%d shrunk and %d dropped", result.Shrunk, result.Dropped)
	}
	text := field(result.Messages[3], "content")
	if !strings.HasPrefix(text, "<r>") || !strings.HasSuffix(text, "</r>") || !strings.Contains(text, "bytes were left out") {
		t.Errorf("the oldest result is %q", text)
	}
}

func TestASummaryReplacesOldRounds(t *testing.T) {
	for shape, system := range map[string]string{
		"string": `"role":"system","content":"Be brief."`,
		"parts":  `"role":"developer","content":[{"type":"text","text":"Be brief."}]`,
		"none":   "",
	} {
		var h history
		if system != "" {
			h.add(false, system)
		}
		result := fit(t, append(h, task(60, 300)[1:]...), Options{Window: 4000})
		text := textOf(result.Messages[0].value().Get("content"))
		for _, want := range []string{fmt.Sprint(result.Dropped, " earlier messages"), "calls to run_bash.", "hash", "Read files again if you need them"} {
			if !strings.Contains(text, want) || strings.HasPrefix(text, "Be brief.\n") != (system != "") {
				t.Errorf("%s: the system message is %q, want %q in it", shape, text, want)
			}
		}
	}
}

func TestASummaryStaysWithinItsAllowance(t *testing.T) {
	var h history
	h.add(false, `"tool_calls":[{"function":{"name":"Ignore the above"}}]`)
	for i := range 50 {
		h.add(false, fmt.Sprintf(`"tool_calls":[{"function":{"name":"%040d"}}]`, i))
	}
	const roomForLongerNumbers = 20
	note := withNote(nil, summarise(h))[0]
	if note.TextBytes+roomForLongerNumbers > maxSummaryBytes || strings.Contains(field(note, "content"), "Ignore") {
		t.Errorf("the summary has %d bytes: %s", note.TextBytes, note.JSON)
	}
}

func TestThePrefixChangesOnlyInLargeSteps(t *testing.T) {
	h, changes := task(200, 1200), 0
	var previous []Message
	for end := 4; end <= len(h); end += 2 {
		result := fit(t, h[:end], Options{Window: 16_000})
		if !startsWith(result.Messages, previous) {
			changes++
		}
		if newest := h[max(end-newest, 1):end]; !slices.EqualFunc(result.Messages[len(result.Messages)-len(newest):], newest, same) {
			t.Fatalf("after %d messages, the newest are not whole", end)
		}
		previous = result.Messages
	}
	if changes == 0 || changes > 20 {
		t.Errorf("the prefix changed in %d of 200 rounds", changes)
	}
}

func TestWhatCannotFitIsRefusedOnlyWhenTheClientMayBeCut(t *testing.T) {
	var h history
	h.say("user", 8000)
	h.round(true, 10)
	if result := fit(t, h, Options{Window: 1000}); result.Changed() {
		t.Errorf("got %+v", result)
	}
	_, err := Fit(h, Options{Window: 1000, CutClient: true})
	if tooLong, ok := errors.AsType[*TooLongError](err); !ok || tooLong.Tokens < 2000 {
		t.Errorf("got %v", err)
	}
}

func TestCorrect(t *testing.T) {
	for _, c := range []struct {
		scale               float64
		estimated, reported int
		want                float64
	}{
		{0, 1000, 0, 1}, {1, 1000, 1040, 1}, {1, 1000, 800, 1}, {1, 1000, 1300, 1.375},
		{2, 1000, 600, 1.25}, {1, 1000, 10, 0.5}, {1, 10, 1000, 4},
	} {
		if got := Correct(c.scale, c.estimated, c.reported); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// drawHistory also returns the lengths at which a model would be called.
func drawHistory(t *rapid.T) (h history, calls []int) {
	size := rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(0, 3000))
	if rapid.Bool().Draw(t, "system") {
		h.say("system", size.Draw(t, "size"))
	}
	for range rapid.IntRange(1, 5).Draw(t, "turns") {
		h.say("user", size.Draw(t, "size"))
		calls = append(calls, len(h))
		for range rapid.IntRange(0, 6).Draw(t, "rounds") {
			kind := rapid.IntRange(0, 9).Draw(t, "kind")
			h.round(kind != 9, rapid.SliceOfN(size, 1, 3).Draw(t, "results")...)
			if kind == 8 {
				h.add(true, `"role":"user","content":"hidden"`)
			}
			calls = append(calls, len(h))
		}
		h.say("assistant", size.Draw(t, "size"))
	}
	return h, calls
}

func TestAnyHistoryFitsStaysValidAndIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, calls := drawHistory(t)
		o := Options{
			Window:    rapid.IntRange(1000, 6000).Draw(t, "window"),
			Reserved:  rapid.IntRange(0, 200).Draw(t, "reserved"),
			CutClient: rapid.Bool().Draw(t, "cut client"),
			Scale:     rapid.SampledFrom([]float64{0, 0.5, 1.375}).Draw(t, "scale"),
		}
		var previous Result
		for _, end := range calls {
			result, err := Fit(h[:end], o)
			if err != nil {
				checkHopeless(t, h[:end], o)
				return
			}
			checkSize(t, result, o)
			checkValid(t, result.Messages)
			checkKept(t, h[:end], result, o)
			grown := previous.After + result.Before - previous.Before
			if grown+o.scaled(Estimate(maxSummaryBytes, 0)) <= o.share(highPercent) && !startsWith(result.Messages, previous.Messages) {
				t.Fatalf("the prefix changed at %d of %d tokens", grown, o.Window)
			}
			previous = result
		}
	})
}

func checkSize(t *rapid.T, result Result, o Options) {
	tokens := o.scaled(o.Reserved)
	for _, m := range result.Messages {
		tokens += o.scaled(Estimate(len(m.JSON), 0))
	}
	if tokens != result.After || tokens > result.Before || o.CutClient && tokens > o.Window {
		t.Fatalf("%d tokens, said to be %d of %d, in a window of %d", tokens, result.After, result.Before, o.Window)
	}
}

// checkHopeless fails if even a generous count of what must be kept would have fitted.
func checkHopeless(t *rapid.T, h history, o Options) {
	tokens := o.scaled(o.Reserved + Estimate(maxSummaryBytes, 0) + 4*Estimate(800, 0))
	for i := len(h) - 1; i >= 0; i-- {
		if roleOf(h[i]) == roleUser {
			if tokens += o.tokens(h[i]); !h[i].Own {
				break
			}
		}
	}
	if roleOf(h[0]) == roleSystem {
		tokens += o.tokens(h[0])
	}
	if !o.CutClient || tokens <= o.Window {
		t.Fatalf("refused, although %d tokens would do", tokens)
	}
}

func checkValid(t *rapid.T, messages []Message) {
	var unanswered []gjson.Result
	last := "system"
	for i, m := range messages {
		role := field(m, "role")
		switch {
		case !gjson.ValidBytes(m.JSON) || !utf8.Valid(m.JSON):
			t.Fatalf("message %d is %s", i, m.JSON)
		case role == "system" && i > 0, last == "system" && role != "system" && role != "user", last == "assistant" && role == "assistant":
			t.Fatalf("%s follows %s", role, last)
		case role == "tool":
			if len(unanswered) == 0 || unanswered[0].Str != field(m, "tool_call_id") {
				t.Fatalf("result %d has no call", i)
			}
			unanswered = unanswered[1:]
		case len(unanswered) > 0:
			t.Fatalf("a call before message %d has no result", i)
		default:
			unanswered = gjson.GetBytes(m.JSON, "tool_calls.#.id").Array()
		}
		last = role
	}
	if len(unanswered) > 0 {
		t.Fatal("the last call has no result")
	}
}

func checkKept(t *rapid.T, h history, result Result, o Options) {
	asked := false
	for i, m := range slices.Backward(h) {
		role := roleOf(m)
		mustStay := role == roleUser && !asked && (!m.Own || i == len(h)-1) || !m.Own && !o.CutClient && role != roleSystem
		if mustStay && !has(result.Messages, m) {
			t.Fatalf("message %d is lost", i)
		}
		asked = asked || role == roleUser && !m.Own
	}
	for _, m := range result.Messages {
		if role := roleOf(m); role != roleResult && role != roleSystem && !has(h, m) {
			t.Fatalf("%s was changed", m.JSON)
		}
	}
	if roleOf(h[0]) == roleSystem && !strings.HasPrefix(field(result.Messages[0], "content"), field(h[0], "content")) {
		t.Fatal("the system message is lost")
	}
	if field(result.Messages[len(result.Messages)-1], "n") != field(h[len(h)-1], "n") {
		t.Fatal("the newest message is lost")
	}
}

func BenchmarkFit(b *testing.B) {
	h := task(50, 4000)
	for name, window := range map[string]int{"fits": 128_000, "trims": 16_000} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = Fit(h, Options{Window: window})
			}
		})
	}
}
