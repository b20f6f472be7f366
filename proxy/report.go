package proxy

import (
	"fmt"
	"slices"
	"strings"
)

// report is an answer's toolgate field.
type report struct {
	Session       string         `json:"session,omitempty"`
	Iterations    int            `json:"iterations,omitempty"`
	CostUSD       float64        `json:"cost_usd,omitempty"`
	Estimated     bool           `json:"estimated,omitempty"`
	ContextTokens int64          `json:"context_tokens,omitempty"`
	ToolCalls     []reportedCall `json:"tool_calls,omitempty"`
	Files         []reportedFile `json:"files,omitempty"`
	Notices       []string       `json:"notices,omitempty"`
	Stopped       string         `json:"stopped,omitempty"`
}

type reportedCall struct {
	Name       string `json:"name"`
	Outcome    string `json:"outcome"`
	DurationMS int64  `json:"duration_ms"`
}

type reportedFile struct {
	Path  string `json:"path"`
	URL   string `json:"url"`
	image bool
}

// notice adds those of texts that the report does not have yet.
func (r *report) notice(texts ...string) {
	for _, text := range texts {
		if !slices.Contains(r.Notices, text) {
			r.Notices = append(r.Notices, text)
		}
	}
}

// work says which tools ran how often, as in "run_bash 3 times, grep once".
func (r *report) work() string {
	var names []string
	times := map[string]int{}
	for _, call := range r.ToolCalls {
		if call.Outcome == "invalid" || call.Outcome == "denied" {
			continue
		}
		if times[call.Name]++; times[call.Name] == 1 {
			names = append(names, call.Name)
		}
	}
	for i, name := range names {
		if names[i] = fmt.Sprintf("`%s` %d times", name, times[name]); times[name] == 1 {
			names[i] = "`" + name + "` once"
		}
	}
	return strings.Join(names, ", ")
}
