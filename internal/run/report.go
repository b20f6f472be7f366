package run

import (
	"encoding/json"
	"fmt"
	"slices"

	"toolgate/internal/history"
	"toolgate/internal/rawjson"
)

// maxName is how many characters of a tool's name a report has. A model can make one up.
const maxName = 120

// A Report tells what happened in a run.
type Report struct {
	Session       string         `json:"session,omitempty"`
	Iterations    int            `json:"iterations,omitempty"`
	CostUSD       float64        `json:"cost_usd,omitempty"`
	Estimated     bool           `json:"estimated,omitempty"`
	Unpriced      bool           `json:"unpriced,omitempty"` // CostUSD leaves out a call whose price is unknown
	ContextTokens int64          `json:"context_tokens,omitempty"`
	ToolCalls     []ReportedCall `json:"tool_calls,omitempty"`
	Files         []File         `json:"files,omitempty"`
	Notices       []string       `json:"notices,omitempty"`
	Stopped       string         `json:"stopped,omitempty"` // a Stop's Reason
}

// A ReportedCall is one of the model's calls to the proxy's tools.
type ReportedCall struct {
	Name       string `json:"name"`
	Outcome    string `json:"outcome"`
	DurationMS int64  `json:"duration_ms"`
}

// A File is one that the run has left for the user.
type File struct {
	Path string `json:"path"` // comes from the sandbox, and may hold any character
	URL  string `json:"url"`

	version string
}

// JSON returns the toolgate field, as the tags describe it.
func (r *Report) JSON() rawjson.Value {
	out := rawjson.NewRecord(64).Text("session", r.Session).Int("iterations", int64(r.Iterations)).Float("cost_usd", r.CostUSD).
		Flag("estimated", r.Estimated).Flag("unpriced", r.Unpriced).Int("context_tokens", r.ContextTokens)
	out = withList(withList(withList(out, "tool_calls", r.ToolCalls), "files", r.Files), "notices", r.Notices)
	return out.Text("stopped", r.Stopped).Value()
}

func withList[T any](r rawjson.Record, name string, list []T) rawjson.Record {
	if len(list) == 0 {
		return r
	}
	items, _ := json.Marshal(list) // they have only strings and whole numbers
	return append(rawjson.AppendName(r, name), items...)
}

// notice adds those of texts that the report does not have yet.
func (r *Report) notice(texts ...string) {
	for _, text := range texts {
		if !slices.Contains(r.Notices, text) {
			r.Notices = append(r.Notices, text)
		}
	}
}

func (r *Report) addCalls(calls []history.Call) {
	for _, call := range calls {
		r.ToolCalls = append(r.ToolCalls, ReportedCall{Name: fmt.Sprintf("%.*s", maxName, call.Name), Outcome: call.Outcome, DurationMS: call.DurationMS})
	}
}
