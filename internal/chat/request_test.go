package chat

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const hello = `"model":"m","messages":[{"role":"user","content":"hi"}]`

func mustParse(t testing.TB, body string) *Request {
	t.Helper()
	r, err := Parse([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// refusals maps bad requests to a part of what each is told.
var refusals = map[string]string{
	``:                                "not a valid JSON object",
	`[]`:                              "not a valid JSON object",
	`{` + hello:                       "the input ends",
	`{` + hello + `} x`:               "expected the end",
	`{"model":"m"}`:                   "no messages",
	`{"model":"m","messages":[]}`:     "no messages",
	`{"messages":[{"role":"user"}]}`:  "no model",
	`{"model":7,"messages":[]}`:       "model must be a string, not a number",
	`{"model":"m","messages":"hi"}`:   "messages must be an array",
	`{"model":"m","messages":["hi"]}`: "messages[0] must be an object",
	`{"model":"m","messages":[{"content":"hi"}]}`:                                     "messages[0].role must be",
	`{"model":"m","messages":[{"role":"user","content":5}]}`:                          "messages[0].content must be",
	`{"model":"m","messages":[{"role":"user","tool_calls":{}}]}`:                      "tool_calls must be an array",
	`{"model":"m","messages":[{"role":"user","content":"a","content":"b"}]}`:          "content occurs twice",
	`{` + hello + `,"model":"other"}`:                                                 "occurs twice",
	`{` + hello + `,"\u006dodel":"other"}`:                                            "occurs twice",
	`{` + hello + `,"MODEL":"other"}`:                                                 "lower case",
	`{` + hello + `,"ſtream":true}`:                                                   "lower case",
	`{` + hello + `,"Max_Tokens":9}`:                                                  "lower case",
	`{` + hello + `,"n":null,"n":9}`:                                                  "occurs twice",
	`{` + hello + `,"stream":"yes"}`:                                                  "stream must be true or false",
	`{` + hello + `,"n":0}`:                                                           "n must be",
	`{` + hello + `,"n":1.5}`:                                                         "n must be",
	`{` + hello + `,"n":129}`:                                                         "n must be",
	`{` + hello + `,"max_tokens":"9"}`:                                                "max_tokens must be a number",
	`{` + hello + `,"max_tokens":0.5}`:                                                "whole number",
	`{` + hello + `,"tools":[1]}`:                                                     "tools[0] must be an object",
	`{` + hello + `,"tool_choice":1}`:                                                 "tool_choice must be",
	`{` + hello + `,"x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`: "nested more than 200",
}

func TestBadRequestsAreRefusedWithTheirFault(t *testing.T) {
	for body, want := range refusals {
		_, err := Parse([]byte(body))
		if e, ok := errors.AsType[*Error](err); !ok || e.Status != 400 || e.Code != "invalid_request" || !strings.Contains(e.Message, want) {
			t.Errorf("%.100s: got %v, want %q", body, err, want)
		}
	}
}

func TestUnknownFieldsKeepTheirBytes(t *testing.T) {
	const body = `{"model":"m","messages":[{ "role":"user", "content":"\u00e9", "x":1.50 }],"tools":[{"type":"web"}],"seed":12345678901234567890,"y":{"b" : null}}`
	if got := mustParse(t, body).AppendJSON(nil); string(got) != body {
		t.Errorf("got %s", got)
	}
}

func TestReportedFieldsFollowEdits(t *testing.T) {
	r := mustParse(t, `{`+hello+`,"stream":true,"stream_options":{"include_usage":true},"n":2,"max_tokens":5,"max_completion_tokens":9,"user":"u",
		"safety_identifier":"s","response_format":{"type":"json_schema"},"tool_choice":{"type":"function","function":{"name":"f"}}}`)
	if !r.Stream || !r.IncludeUsage || r.N != 2 || r.MaxOutput != 9 || r.User != "s" || !r.WantsJSON || r.ToolChoice != (ToolChoice{"function", "f"}) {
		t.Fatalf("%+v", r)
	}
	c := r.Clone()
	c.Set("tool_choice", []byte(`"none"`))
	c.Delete("response_format")
	if c.ToolChoice.Mode != "none" || c.WantsJSON || r.Field("response_format") == nil || r.Field("tool_choice").Text() == "none" {
		t.Errorf("clone %+v, original %+v", c, r)
	}
}

func TestLimitOutputKeepsTheClientsSpellingAndNeverRaises(t *testing.T) {
	for fields, want := range map[string]string{
		``:                             `,"max_tokens":100`,
		`,"max_tokens":null`:           `,"max_tokens":100`,
		`,"max_tokens":-1`:             `,"max_tokens":100`,
		`,"max_tokens":7`:              `,"max_tokens":7`,
		`,"max_completion_tokens":900`: `,"max_completion_tokens":100`,
		`,"n_predict":-1`:              `,"n_predict":100,"max_tokens":100`,
	} {
		r := mustParse(t, `{`+hello+fields+`}`)
		if r.LimitOutput(100, "max_tokens"); string(r.AppendJSON(nil)) != `{`+hello+want+`}` {
			t.Errorf("%s became %s", fields, r.AppendJSON(nil))
		}
	}
}

func decode(t testing.TB, data []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.UseNumber(); !json.Valid(data) || decoder.Decode(&v) != nil {
		t.Fatalf("not JSON: %q", data)
	}
	return v
}

// FuzzParse checks that what is accepted is JSON, means to encoding/json what it
// means here, is written again with that meaning, and survives every edit.
func FuzzParse(f *testing.F) {
	for body := range refusals {
		f.Add([]byte(body))
	}
	for _, group := range sameMessages {
		f.Add([]byte(`{"model":"m","stream":true,"n":2,"tools":[{"function":{"name":"f"}}],"messages":[` + strings.Join(group, ",") + `]}`))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := Parse(body)
		body = bytes.TrimPrefix(body, []byte("\ufeff"))
		if err != nil {
			refusal, _ := errors.AsType[*Error](err)
			decode(t, refusal.AppendJSON(nil))
			if strings.Contains(refusal.Message, "object: expected") && json.Valid(body) && bytes.TrimSpace(body)[0] == '{' {
				t.Fatalf("valid JSON was called invalid: %v", err)
			}
			return
		}
		sent, written := decode(t, body).(map[string]any), decode(t, r.AppendJSON(nil))
		if len(r.Tools) == 0 {
			delete(sent, "tools")
		}
		var loose struct { // matched in any letter case, as by a server written in Go
			Model    string
			Stream   bool
			Messages []json.RawMessage
		}
		_ = json.Unmarshal(body, &loose)
		if utf8.Valid(body) && (!reflect.DeepEqual(any(sent), written) || loose.Model != r.Model || loose.Stream != r.Stream || len(loose.Messages) != len(r.Messages)) {
			t.Fatalf("read as %+v, written as %s", loose, r.AppendJSON(nil))
		}
		for _, m := range append(Flatten(WithSystem(r.Messages, "more")), r.Messages...) {
			m.Canonical(sha256.New())
			decode(t, m.WithCalls(m.Calls()).WithMoreText(m.Text()).Raw)
		}
	})
}

// longRequest is 200 KB in 100 messages, half prose and half code.
func longRequest() []byte {
	prose := strings.Repeat("The quick brown fox jumps over the lazy dog, and then it rests for a while. ", 13) + "\n\n"
	code := strings.Repeat("\tif name := m[\"key\"]; name != \"\" {\n\t\treturn strings.ToUpper(name)\n\t}\n", 13)
	r := &Request{Model: "m"}
	for range 50 {
		r.Messages = append(r.Messages, User(prose+code), Assistant(prose+code))
	}
	return r.AppendJSON(nil)
}

// BenchmarkLongRequest sets all that the proxy does to a request beside encoding/json's mere check of it.
func BenchmarkLongRequest(b *testing.B) {
	body := longRequest()
	parsed, out, hash := mustParse(b, string(body)), make([]byte, 0, 2*len(body)), sha256.New()
	steps := []struct {
		name string
		run  func()
	}{
		{"json.Valid", func() { json.Valid(body) }},
		{"Parse", func() { _, _ = Parse(body) }},
		{"Canonical+SHA256", func() {
			for _, m := range parsed.Messages {
				m.Canonical(hash)
			}
		}},
		{"AppendJSON", func() { parsed.AppendJSON(out) }},
	}
	for _, step := range steps {
		b.Run(fmt.Sprintf("%s/%dKB", step.name, len(body)/1000), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step.run()
			}
		})
	}
}
