package session

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/event"
)

// A Round is one reply of the model that called the proxy's tools, with the results.
type Round struct {
	Upstream string         `json:"upstream,omitempty"`
	Model    string         `json:"model,omitempty"`
	Messages []chat.Message `json:"messages,omitempty"` // the assistant's, a result for each call, perhaps a user's

	// These are for the transcript only. Money is counted by AddCost.
	Calls   []Call       `json:"calls,omitempty"`
	CostUSD float64      `json:"cost_usd,omitempty"`
	Tokens  event.Tokens `json:"tokens,omitzero"`
}

// A Call is what became of one tool call.
type Call struct {
	Name       string `json:"name"`
	Arguments  string `json:"arguments"`
	Verdict    string `json:"verdict,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Outcome    string `json:"outcome,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

// Kind says what an open round waits for.
type Kind string

// The kinds.
const (
	Approval Kind = "approval" // the user's word on call Index
	Question Kind = "question" // the user's answer, as the result of call Index
	Client   Kind = "client"   // the results of the client's own tools
)

// An Open round is the one that a turn stopped in. It goes to Finish, and not to SaveRound.
type Open struct {
	Kind      Kind         `json:"kind"`
	Upstream  string       `json:"upstream"`
	Model     string       `json:"model"`
	Assistant chat.Message `json:"assistant"` // with all its calls, the client's too
	Results   []*string    `json:"results"`   // for each of those calls; nil where there is none yet
	Index     int          `json:"index,omitempty"`
	Code      string       `json:"code,omitempty"`      // of an approval
	CodeOnly  bool         `json:"code_only,omitempty"` // a bare "approve" does not count
	Calls     []Call       `json:"calls,omitempty"`     // for the transcript
}

func (o *Open) result(i int) *string {
	if i < len(o.Results) {
		return o.Results[i]
	}
	return nil
}

// A turn is the hidden part of one answer.
type turn struct {
	ID          string  `json:"id"`
	Fingerprint string  `json:"fingerprint"`
	Answer      string  `json:"answer"` // its answerPrint
	Rounds      []Round `json:"rounds,omitempty"`
	Open        *Open   `json:"open,omitempty"`
	// Resumes names the turn whose open round is the first one here.
	Resumes string `json:"resumes,omitempty"`
}

// memory is all that is needed to continue from a turn, in one blob. It repeats
// as much of the earlier turns as history_tokens lets be sent, so that it takes
// one read however long the conversation is, and never mixes two histories.
type memory struct {
	V          int               `json:"v"`
	Turns      []turn            `json:"turns"` // oldest first
	Number     int               `json:"number"`
	Checkpoint int               `json:"checkpoint"`
	Sandbox    string            `json:"sandbox,omitempty"`
	Totals     Totals            `json:"totals"`
	Outside    bool              `json:"outside,omitempty"`
	Notes      map[string]string `json:"notes,omitempty"`
	Uploads    map[string]bool   `json:"uploads,omitempty"` // by upload.id, those that have landed
	// Fingerprints are those of all this session's turns, for Delete.
	Fingerprints []string `json:"fingerprints,omitempty"`
}

// A pointer is the record under a fingerprint.
type pointer struct {
	V       int    `json:"v"`
	Session string `json:"session"`
	Turn    string `json:"turn"`
}

func pointerName(fingerprint string) string { return "turn/" + fingerprint }

func approvalName(code string) string { return "approval/" + digest(code)[:32] }

const bytesPerToken = 4

// fit keeps the newest turns that fit in a number of tokens. Once any must go it
// drops a quarter more, so that the prompt's start stays the same for some turns
// and upstreams can cache it. The newest turn is kept, with its open round and
// as many of its last rounds as fit.
func fit(turns []turn, tokens int) []turn {
	budget, size := tokens*bytesPerToken, 0
	for _, t := range turns {
		size += t.size()
	}
	if size <= budget || len(turns) == 0 {
		return turns
	}
	for len(turns) > 1 && size > budget/4*3 {
		size -= turns[0].size()
		turns = turns[1:]
	}
	turns = slices.Clone(turns)
	for t := &turns[0]; size > budget && len(t.Rounds) > 0; t.Rounds, t.Resumes = t.Rounds[1:], "" {
		size -= t.Rounds[0].size()
	}
	return turns
}

func (t turn) size() (bytes int) {
	for _, r := range t.Rounds {
		bytes += r.size()
	}
	if t.Open != nil {
		bytes += len(t.Open.Assistant.Raw)
		for _, result := range t.Open.Results {
			if result != nil {
				bytes += len(*result)
			}
		}
	}
	return max(bytes, 1)
}

func (r Round) size() (bytes int) {
	for _, m := range r.Messages {
		bytes += len(m.Raw)
	}
	return bytes
}
