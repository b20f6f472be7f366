package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"toolgate/internal/chat/chattest"
	"toolgate/internal/rawjson"
)

// relay passes an upstream's response on to a client, as the proxy does.
func relay(t interface{ Fatalf(string, ...any) }, upstream io.Reader) (*Reply, *chattest.Assembled, error) {
	var out bytes.Buffer
	stream := NewStream(&out, "m", true)
	assembler := Assembler{OnDelta: stream.Delta, N: 4}
	_, err := ReadEvents(upstream, assembler.Add)
	reply := assembler.Reply()
	if err != nil {
		_ = stream.Fail(&Error{Status: 502, Message: err.Error()})
	} else {
		_ = stream.Finish(answerOf(reply))
	}
	seen, broken := chattest.Check(out.Bytes())
	if broken != nil {
		t.Fatalf("%v", broken)
	}
	return reply, seen, err
}

func answerOf(r *Reply) Answer {
	return Answer{Reply: r, Text: r.Text, Refusal: r.Refusal, Calls: r.Calls, Finish: r.Finish, Usage: r.Usage}
}

func deltas(deltas ...string) string {
	var stream strings.Builder
	for _, delta := range deltas {
		stream.WriteString(`data: {"choices":[{"delta":` + delta + "}]}\n\n")
	}
	return stream.String()
}

func fragments(fragments ...string) string {
	for i, fragment := range fragments {
		fragments[i] = `{"tool_calls":[` + fragment + `]}`
	}
	return deltas(fragments...)
}

func fn(name, arguments string) string {
	return `"function":` + string(rawjson.Build("name", name, "arguments", arguments))
}

var callDialects = map[string]struct{ stream, want string }{
	"interleaved": {fragments(`{"index":3,"id":"a",`+fn("f", `{"x"`)+`}`, `{"index":7,"id":"b",`+fn("g", `{`)+`}`,
		`{"index":3,`+fn("", `:1}`)+`}`, `{"index":7,`+fn("", `}`)+`}`), `f{"x":1} g{}`},
	"one index for all":      {fragments(`{"index":0,"id":"a",`+fn("f", `{`)+`}`, `{"index":0,`+fn("", `}`)+`}`, `{"index":0,"id":"b",`+fn("f", ``)+`}`), `f{} f{}`},
	"no index and no id":     {fragments(`{`+fn("f", `{"x":1}`)+`}`, `{"id":"",`+fn("f", `{"x":2}`)+`}`, `{`+fn("g", ``)+`}`), `f{"x":1} f{"x":2} g{}`},
	"one id for all":         {fragments(`{"index":0,"id":"a",`+fn("f", `{}`)+`}`, `{"index":1,"id":"a",`+fn("f", `{`)+`}`, `{"index":1,"id":"a",`+fn("", `}`)+`}`), `f{} f{}`},
	"id and name every time": {fragments(`{"id":"a",`+fn("f", `{"x":`)+`}`, `{"id":"a",`+fn("f", `{}}`)+`}`), `f{"x":{}}`},
	"a new id every time":    {fragments(`{"index":0,"id":"a",`+fn("f", `{`)+`}`, `{"index":0,"id":"b",`+fn("", `}`)+`}`), `f{}`},
	"a new index every time": {fragments(`{"index":0,"id":"a",`+fn("f", `{`)+`}`, `{"index":1,`+fn("", `}`)+`}`), `f{}`},
	"the name in pieces":     {fragments(`{"index":0,"id":"a"}`, `{"index":0,`+fn("get_", ``)+`}`, `{"index":0,`+fn("time", ``)+`}`), `get_time{}`},
	"a placeholder first":    {fragments(`{"id":"a",`+fn("f", `{}`)+`}`, `{`+fn("", `{"x":1}`)+`}`), `f{"x":1}`},
	"all again at the end":   {fragments(`{"id":"a",`+fn("f", `{"x"`)+`}`, `{`+fn("", `:1}`)+`}`, `{"id":"a",`+fn("f", `{"x":1}`)+`}`), `f{"x":1}`},
	"arguments as an object": {fragments(`{"id":"a","function":{"name":"f","arguments":{"x":1}}}`), `f{"x":1}`},
	"half a character":       {fragments(`{"id":"a","function":{"name":"f","arguments":"{\"x\":\"\ud83d"}}`, `{"function":{"arguments":"\ude00\"}"}}`), `f{"x":"😀"}`},
	"a custom tool":          {fragments(`{"index":0,"id":"a","type":"custom","custom":{"name":"f","input":"a "}}`, `{"index":0,"custom":{"input":"b"}}`), `fa b`},
	"nothing in it":          {fragments(`{}`, `null`, `{"index":0,"function":null}`), ``},
}

func TestCallsAreAssembledInEveryDialect(t *testing.T) {
	for name, c := range callDialects {
		_, seen, err := relay(t, strings.NewReader(c.stream))
		var got []string
		for _, call := range seen.Calls {
			got = append(got, call.Name+call.Arguments)
		}
		if strings.Join(got, " ") != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %s", name, got, err, c.want)
		}
	}
}

var framings = map[string]string{
	"CR alone":           strings.ReplaceAll(deltas(`{"content":"a"}`, `{"content":"😀"}`), "\n", "\r"),
	"no blank lines":     strings.ReplaceAll(deltas(`{"content":"a"}`, `{"content":"😀"}`), "\n\n", "\n"),
	"data over lines":    "\ufeffid: 1\r\nevent: chunk\r\ndata: {\"choices\":\r\ndata: [{\"delta\":{\"content\":\"a😀\"}}]}\r\n\r\n",
	"keep-alives":        "data: ping\n\ndata:\n\n: hm\n\ndata: null\n\n" + strings.TrimSpace(deltas(`{"content":"a😀"}`)),
	"a document":         "\n\n{\n\"x\": [\n1],\n\"choices\": [{\"message\": {\"content\": \"a😀\"}}]\n}\n",
	"a split surrogate":  deltas(`{"content":"a\ud83d"}`, `{"content":"\ude00"}`),
	"cumulative message": `data: {"choices":[{"delta":{"content":"a😀"},"message":{"content":"a😀"}}]}` + "\n\n" + `data: {"choices":[{"delta":{},"message":{"content":"a😀"}}]}`,
}

func TestEveryFramingIsRead(t *testing.T) {
	for name, stream := range framings {
		if _, seen, err := relay(t, iotest.OneByteReader(strings.NewReader(stream))); err != nil || seen.Content != "a😀" {
			t.Errorf("%s: %q, %v", name, seen.Content, err)
		}
	}
}

var failures = []string{
	`[{"error":{"message":"no"}}]`, `{"object":"error","message":"no"}`, "event: error\ndata: {\"message\":\"no\"}\n\n", "event: error\ndata: no\n\n",
	"error: {\"message\":\"no\"}\n\n", deltas(`{"content":"a"}`) + `{"error":"no"}`, `data: {"choices":[{"finish_reason":"error"}]}`, `data: {"x_groq":{"error":"no"}}`,
}

func TestFailuresInsideAnAnswerAreReported(t *testing.T) {
	for _, stream := range failures {
		_, _, err := relay(t, strings.NewReader(stream))
		if _, ok := errors.AsType[*ReportedError](err); !ok {
			t.Errorf("%q: %v", stream, err)
		}
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	p[0] = byte(e)
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
	return len(p), nil
}

func TestAnswersBeyondALimitAreRefused(t *testing.T) {
	var many []string
	for i := range maxCalls + 1 {
		many = append(many, fmt.Sprintf(`{"id":"%d",%s}`, i, fn("f", "{}")))
	}
	for name, upstream := range map[string]io.Reader{
		"an endless line": endless('x'),
		"too many calls":  strings.NewReader(fragments(many...)),
		"a wild index":    strings.NewReader(`{"choices":[{"index":4000000000}]}`),
		"broken JSON":     strings.NewReader("data: {\"choices\":\n\n"),
	} {
		if _, _, err := relay(t, upstream); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALargeEventIsNotPinned(t *testing.T) {
	source := io.MultiReader(strings.NewReader(deltas(`{"content":"`+strings.Repeat("x", 1<<20)+`"}`)), strings.NewReader(deltas(`{}`)))
	e := eventReader{source: source, buffer: make([]byte, 0, readBufferSize), handle: func(rawjson.Value) error { return nil }}
	if err := e.readStream(); err != nil || cap(e.buffer) != readBufferSize {
		t.Errorf("the buffer holds %d bytes: %v", cap(e.buffer), err)
	}
}

func TestChoicesThatNobodyAskedForAreOneAnswer(t *testing.T) {
	var a Assembler
	err := a.Add([]byte(`{"choices":[{"message":{"content":"Well."}},{"index":1,"message":{"tool_calls":[{` + fn("f", "{}") + `}]}}]}`))
	if r := a.Reply(); err != nil || r.Text != "Well." || len(r.Calls) != 1 || r.others != nil {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestUsageBillsEveryTokenOnce(t *testing.T) {
	for raw, want := range map[string][4]int64{ // input, cached, output, reasoning
		`{"prompt_tokens":10,"completion_tokens":8,"total_tokens":18,"completion_tokens_details":{"reasoning_tokens":5}}`: {10, 0, 8, 5},
		`{"prompt_tokens":10,"completion_tokens":8,"total_tokens":23,"completion_tokens_details":{"reasoning_tokens":5}}`: {10, 0, 13, 5},
		`{"prompt_tokens":10,"completion_tokens":8,"total_tokens":40}`:                                                    {10, 0, 30, 22},
		`{"prompt_tokens":10,"completion_tokens":2,"reasoning_tokens":5}`:                                                 {10, 0, 7, 5},
		`{"prompt_tokens":10,"prompt_cache_hit_tokens":6,"prompt_tokens_details":{"cached_tokens":6}}`:                    {10, 6, 0, 0},
		`{"input_tokens":10,"output_tokens":-3,"cached_tokens":99}`:                                                       {10, 10, 0, 0},
		`{"total_tokens":7}`: {7, 0, 0, 0},
	} {
		if u := ReadUsage([]byte(raw)); [4]int64{u.Input, u.CachedInput, u.Output, u.Reasoning} != want {
			t.Errorf("%s gave %+v", raw, u)
		}
	}
}

func TestUsageSumsFieldsThatOnlyTheUpstreamKnows(t *testing.T) {
	var total Usage
	for range 2 {
		total.Add(ReadUsage([]byte(`{"prompt_tokens":3,"completion_tokens":1,"cost":0.25,"prompt_tokens_details":{"cache_write_tokens":2}}`)))
	}
	const want = `{"prompt_tokens":6,"completion_tokens":2,"cost":0.5,"prompt_tokens_details":{"cache_write_tokens":4},"total_tokens":8}`
	if string(total.json()) != want || *total.CostUSD != 0.5 || total.CacheWrite != 4 {
		t.Errorf("got %s", total.json())
	}
}

// pieces reads data in pieces of the given sizes, over and over.
type pieces struct {
	data  []byte
	sizes []int
	n     int
}

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.data) == 0 {
		return 0, io.EOF
	}
	n := copy(into, p.data[:min(len(p.data), p.sizes[p.n%len(p.sizes)])])
	p.data, p.n = p.data[n:], p.n+1
	return n, nil
}

func TestHoweverBytesAreSplitTheClientAssemblesTheSameAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("é\n", 3000)))).Draw(t, "texts")
		words := rapid.SliceOf(rapid.StringMatching(`[a-zé😀 ]*`)).Draw(t, "arguments")
		var stream strings.Builder
		for _, text := range texts {
			quoted, _ := json.Marshal(text)
			stream.WriteString(deltas(`{"content":`+string(quoted)+`}`) + rapid.SampledFrom([]string{"", "\n", ": hm\n\n"}).Draw(t, "noise"))
		}
		stream.WriteString(fragments(`{"id":"a",` + fn("f", `{"x":"`) + `}`))
		for _, word := range append(words, `"}`) {
			stream.WriteString(fragments(`{` + fn("", word) + `}`))
		}
		stream.WriteString("data: {\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":4}}\n\ndata: [DONE]\n\n")
		data := strings.ReplaceAll(stream.String(), "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))

		reply, seen, err := relay(t, &pieces{data: []byte(data), sizes: rapid.SliceOfN(rapid.IntRange(1, 5000), 1, 20).Draw(t, "sizes")})
		if err != nil || seen.Content != strings.Join(texts, "") || reply.Text != seen.Content || reply.Usage.Output != 4 ||
			len(seen.Calls) != 1 || seen.Calls[0].Arguments != `{"x":"`+strings.Join(words, "")+`"}` {
			t.Fatalf("%+v, %v", seen, err)
		}
	})
}

// FuzzReadEvents checks that, whatever an upstream sends and however it is
// split, the client gets the same answer in a strict stream or a valid body.
func FuzzReadEvents(f *testing.F) {
	for _, c := range callDialects {
		f.Add([]byte(c.stream), byte(3))
	}
	for _, stream := range framings {
		f.Add([]byte(stream), byte(0))
	}
	for _, stream := range failures {
		f.Add([]byte(stream), byte(9))
	}
	f.Add([]byte(deltas(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}],"reasoning":"b","audio":{"data":"c"}}`,
		`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"a"}],"refusal":"no","function_call":{"arguments":"{"}}`)+
		`data: {"id":"i","model":"m","created":1,"choices":[{"index":0,"logprobs":{"content":[1]},"finish_reason":"length"}],"usage":{"total_tokens":1,"cost":1}}`), byte(5))
	f.Add([]byte(`{"usage":{"":0,"":1},"choices":[{"index":2,"delta":{"content":[{"thinking":"a"}],"reasoning_content":"b"}}]}`), byte(1))

	f.Fuzz(func(t *testing.T, data []byte, size byte) {
		reply, whole, wholeErr := relay(t, bytes.NewReader(data))
		_, split, splitErr := relay(t, &pieces{data: data, sizes: []int{int(size) + 1}})
		if fmt.Sprint(wholeErr) != fmt.Sprint(splitErr) || whole.Content != split.Content || whole.Finish != split.Finish ||
			len(whole.Calls) != len(split.Calls) || !reflect.DeepEqual(whole.Fragments, split.Fragments) {
			t.Fatalf("whole: %+v, %v\nsplit: %+v, %v", whole, wholeErr, split, splitErr)
		}
		unstreamed := Assembler{N: 4}
		_, _ = ReadEvents(bytes.NewReader(data), unstreamed.Add)
		answer := answerOf(unstreamed.Reply())
		answer.Usage.Add(reply.Usage)
		decode(t, AppendCompletion(nil, answer))
		if _, err := ParseMessage(reply.Message.Raw); err != nil || answer.Text != reply.Text {
			t.Fatalf("%s: %v", reply.Message.Raw, cmp.Or(err, errors.New("the texts differ")))
		}
	})
}

func BenchmarkRelayChunk(b *testing.B) {
	chunk := rawjson.Value(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m","service_tier":"default","system_fingerprint":"fp",` +
		`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`)
	stream := NewStream(io.Discard, "m", false)
	var assembler Assembler
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		if n%1000 == 0 {
			assembler = Assembler{OnDelta: stream.Delta}
		}
		_ = assembler.Add(chunk)
	}
}
