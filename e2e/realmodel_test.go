//go:build realmodel

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// realTasks are put to a real model by scripts/real-model, which also starts its server.
var realTasks = []struct {
	name, about     string
	request, answer object
}{
	{
		name:    "tool-loop",
		about:   "The model runs a command and reports its output.",
		request: object{"messages": []object{user("Run this: expr 1234 + 4321")}, "tool_choice": "required"},
		answer:  object{"content": "/5555/", "toolgate.tool_calls.#.outcome": []string{"ok"}},
	},
	{
		name:  "overflow",
		about: "The server refuses a history that is too long. It is trimmed, and the model answers.",
		request: object{"messages": []object{
			user("Remember this: <<1500 x red fox >>"), assistant("I will."), user("What is the capital of France?"),
		}},
		answer: object{"content": `/\w/`, "toolgate.notices.#": 1},
	},
}

// props is what the proxy needs of the server's properties.
const props = `{"chat_template_caps":{"supports_tools":true}}`

// A recorder passes calls on to the real server and keeps its responses.
type recorder struct {
	server  string
	mu      sync.Mutex
	replies []object
}

func (rec *recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/props" {
		_, _ = io.WriteString(w, props)
		return
	}
	resp, err := http.Post(rec.server+r.URL.Path, "application/json", r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer resp.Body.Close()
	rec.mu.Lock()
	defer rec.mu.Unlock()
	var body bytes.Buffer
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(io.MultiWriter(w, &body), resp.Body)
	rec.replies = append(rec.replies, object{"status": resp.StatusCode, "body": body.String()})
}

func TestRealModel(t *testing.T) {
	for _, task := range realTasks {
		for _, stream := range []bool{false, true} {
			name := "llama-" + task.name + map[bool]string{true: "-streamed"}[stream]
			t.Run(name, func(t *testing.T) {
				rec := &recorder{server: os.Getenv("REAL_MODEL_URL")}
				server := httptest.NewServer(rec)
				defer server.Close()
				p := startProxy(t, setup{Config: fmt.Sprintf(
					"upstreams: [{base_url: %q, timeout: 10m}]\nprofiles: {default: {tools: [terminal], limits: {iterations: 3}}}", server.URL+"/v1")})

				request := merged(object{"stream": stream, "temperature": 0, "max_tokens": 64}, task.request)
				answer := answerSeen(t, p.Chat(repeated(literalJSON(with(request, "model", "real")))))
				t.Logf("answer: %q\ntoolgate: %s", gjson.Get(answer, "content").Str, gjson.Get(answer, "toolgate").Raw)
				if faults := mismatches("the answer", answer, task.answer); faults != nil {
					t.Fatalf("%s\n%s", strings.Join(faults, "\n"), answer)
				}
				if os.Getenv("REAL_MODEL_RECORD") != "" {
					rec.save(t, name, object{
						"about": task.about + " Recorded from " + os.Getenv("REAL_MODEL_RECORD") + ".", "key": object{"tools": []string{"terminal"}},
						"pages": object{"/props": props}, "request": request, "answer": with(task.answer, "content", gjson.Get(answer, "content").Str),
					})
				}
			})
		}
	}
}

// literalJSON leaves the marks of a repetition as they are.
func literalJSON(value any) []byte {
	return []byte(strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(asJSON(value)))
}

func (rec *recorder) save(t *testing.T, name string, step object) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(with(step, "replies", rec.replies)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("testdata/upstreams/"+name+".yaml", text.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}
