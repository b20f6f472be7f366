package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"toolgate/internal/chat/chattest"
)

// A caseStep is one document of a file in testdata/upstreams, whose README describes the fields.
type caseStep struct {
	About    string
	Upstream object
	Key      object
	Model    object
	Pages    map[string]string
	Request  object
	Replies  []caseReply
	Answer   object
}

type caseReply struct {
	Sent   object
	Status int
	Body   string
	Say    string
	Run    string
	CRLF   bool
}

// A caseRun is one case file, played streamed or unstreamed, with an upstream, a key and a model of its own.
type caseRun struct {
	name   string
	stream bool
	steps  []caseStep

	mu      sync.Mutex
	replies []caseReply // still to be given
	calls   int
	faults  []string
}

func TestUpstreamCases(t *testing.T) {
	t.Parallel()
	runs, mux := loadCases(t), http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	var upstreams, keys, models []object
	for _, run := range runs {
		first := run.steps[0]
		mux.Handle("/"+run.name+"/", http.StripPrefix("/"+run.name, run))
		upstreams = append(upstreams, merged(object{"name": run.name, "base_url": server.URL + "/" + run.name + "/v1", "models": []string{run.name}}, first.Upstream))
		keys = append(keys, merged(object{"name": run.name, "key": run.key()}, first.Key))
		if first.Model != nil {
			models = append(models, with(first.Model, "name", run.name))
		}
	}
	config, err := yaml.Marshal(object{"upstreams": upstreams, "keys": keys, "models": models, "custom_tools": []object{{
		"name": "lookup", "description": "Looks something up.", "command": "echo found",
		"parameters": object{"type": "object", "properties": object{"kind": object{"const": "book"}, "year": object{"type": []string{"integer", "null"}}}},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	p := startProxy(t, setup{Config: string(config)})
	for _, run := range runs {
		t.Run(run.name, func(t *testing.T) { run.play(t, p.In(t).As(run.key())) })
	}
}

func loadCases(t *testing.T) (runs []*caseRun) {
	files, _ := filepath.Glob("testdata/upstreams/*.yaml")
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		steps, err := readCase(file)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		for _, stream := range []bool{false, true} {
			if only, fixed := steps[0].Request["stream"]; !fixed || only == stream {
				runs = append(runs, &caseRun{name: name + map[bool]string{true: "-sse"}[stream], stream: stream, steps: steps})
			}
		}
	}
	return runs
}

var repetition = regexp.MustCompile(`<<(\d+) x ([^>]*)>>`)

func repeated(text []byte) []byte {
	return repetition.ReplaceAllFunc(text, func(match []byte) []byte {
		parts := repetition.FindSubmatch(match)
		return bytes.Repeat(parts[2], int(gjson.ParseBytes(parts[1]).Int()))
	})
}

func readCase(file string) (steps []caseStep, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(repeated(text)))
	for decoder.KnownFields(true); ; {
		var step caseStep
		switch err := decoder.Decode(&step); {
		case errors.Is(err, io.EOF) && steps != nil:
			return steps, nil
		case err != nil:
			return nil, err
		case step.About == "" || step.Answer == nil:
			return nil, errors.New("each step needs about and answer")
		}
		steps = append(steps, step)
	}
}

func merged(base, more object) object {
	maps.Copy(base, more)
	return base
}

func (c *caseRun) key() string { return "sk-case-0123456789-" + c.name }

func (c *caseRun) play(t *testing.T, proxy client) {
	for _, step := range c.steps {
		c.mu.Lock()
		c.replies, c.faults = step.Replies, nil
		c.mu.Unlock()

		body := object{"model": c.name, "messages": []object{user("Go.")}}
		if c.stream {
			body["stream"], body["stream_options"] = true, object{"include_usage": true}
		}
		answer := answerSeen(t, proxy.Chat(merged(body, step.Request)))

		c.mu.Lock()
		faults := slices.Concat(c.faults, mismatches("the answer", answer, merged(object{"status": 200}, step.Answer)))
		if failure := gjson.Get(answer, "error"); failure.Exists() && !strings.Contains(asJSON(step.Answer), `"error`) {
			faults = append(faults, "the answer is an error: "+failure.Raw)
		}
		if len(c.replies) > 0 {
			faults = append(faults, fmt.Sprintf("%d replies were never asked for", len(c.replies)))
		}
		c.mu.Unlock()
		if len(faults) > 0 {
			t.Fatalf("%s\n%s", step.About, strings.Join(faults, "\n"))
		}
	}
}

// answerSeen puts a streamed or unstreamed answer into the one shape that cases describe.
func answerSeen(t *testing.T, r response) string {
	if r.Header.Get("Content-Type") != "text/event-stream" {
		if !gjson.Valid(r.Body) {
			t.Fatalf("the answer is not JSON: %s", r.Body)
		}
		message := r.Get("choices.0.message")
		return document(object{
			"status": r.Status, "raw": r.Body, "content": message.Get("content").String(), "finish": r.Get("choices.0.finish_reason").String(),
			"reasoning": cmp.Or(message.Get("reasoning_content").Str, message.Get("reasoning").Str), "calls": message.Get("tool_calls").Value(),
			"usage": r.Get("usage").Value(), "toolgate": r.Get("toolgate").Value(), "error": r.Get("error").Value(),
		})
	}
	seen, err := chattest.Check([]byte(r.Body))
	if err != nil {
		t.Fatalf("%v\n%.4000s", err, r.Body)
	}
	var calls []json.RawMessage
	for _, call := range seen.Calls {
		calls = append(calls, call.Raw)
	}
	lastEvent := r.Body[strings.LastIndex(r.Body, "data: {")+len("data: "):]
	return document(object{
		"status": r.Status, "raw": r.Body, "content": seen.Content, "finish": seen.Finish, "reasoning": seen.Reasoning, "calls": calls,
		"usage": seen.Usage, "toolgate": seen.Fields["toolgate"], "error": gjson.Get(lastEvent, "error").Value(),
	})
}

// document leaves out what is null.
func document(fields object) string {
	maps.DeleteFunc(fields, func(_ string, value any) bool { return asJSON(value) == "null" })
	return asJSON(fields)
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func mismatches(what, document string, wants object) (faults []string) {
	for _, path := range slices.Sorted(maps.Keys(wants)) {
		if got := gjson.Get(document, path); !meets(got, wants[path]) {
			faults = append(faults, fmt.Sprintf("in %s, %s is %.600s, want %.600s", what, path, cmp.Or(got.Raw, "absent"), asJSON(wants[path])))
		}
	}
	return faults
}

func meets(got gjson.Result, want any) bool {
	text, _ := want.(string)
	if text == "absent" {
		return !got.Exists()
	}
	if pattern, negated := strings.CutPrefix(text, "not "); len(pattern) > 2 && pattern[0] == '/' && strings.HasSuffix(pattern, "/") {
		return got.Exists() && regexp.MustCompile("(?s)"+pattern[1:len(pattern)-1]).MatchString(got.String()) != negated
	}
	return got.Exists() && reflect.DeepEqual(got.Value(), gjson.Parse(asJSON(want)).Value())
}

// ServeHTTP plays the upstream. It sends each body in pieces of arbitrary sizes.
func (c *caseRun) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if page, listed := c.steps[0].Pages[r.URL.Path]; listed {
		_, _ = io.WriteString(w, page)
		return
	}
	reply, n := c.nextReply(r)
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	sizes := rand.New(rand.NewPCG(uint64(n), uint64(len(c.name))))
	for body := reply.text(n); body != ""; {
		size := min(len(body), 1+sizes.IntN(max(40, len(body)/4)))
		_, _ = io.WriteString(w, body[:size])
		w.(http.Flusher).Flush()
		body = body[size:]
	}
}

func (c *caseRun) nextReply(r *http.Request) (reply caseReply, n int) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls++; len(c.replies) == 0 || !json.Valid(body) {
		c.faults = append(c.faults, fmt.Sprintf("call %d was not expected: %s %.2000s", c.calls, r.URL, body))
		return caseReply{Status: http.StatusTeapot}, c.calls
	}
	reply, c.replies = c.replies[0], c.replies[1:]
	sent := `{"url":` + asJSON(r.URL.RequestURI()) + "," + string(body[1:])
	c.faults = append(c.faults, mismatches(fmt.Sprint("call ", c.calls), sent, merged(object{"url": "/v1/chat/completions"}, reply.Sent))...)
	return reply, c.calls
}

func (r caseReply) text(n int) string {
	if r.CRLF {
		return strings.ReplaceAll(r.Body, "\n", "\r\n")
	}
	if r.Say == "" && r.Run == "" {
		return r.Body
	}
	message := object{"role": "assistant", "content": r.Say}
	if r.Run != "" {
		message["tool_calls"] = []object{{"id": fmt.Sprint("call_", n), "type": "function",
			"function": object{"name": "run_bash", "arguments": asJSON(object{"command": r.Run})}}}
	}
	return asJSON(object{"choices": []object{{"message": message, "finish_reason": "stop"}}, "usage": object{"prompt_tokens": 1000, "completion_tokens": 10}})
}
