package history

import (
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/trim"
)

// A Round is one reply of the model that called the proxy's tools, with the results.
type Round struct {
	Upstream string         `json:"upstream,omitempty"`
	Model    string         `json:"model,omitempty"`
	Messages []chat.Message `json:"messages,omitempty"` // the assistant's, a result for each call, perhaps a user's

	// These are for the transcript only.
	Calls   []Call       `json:"calls,omitempty"`
	CostUSD float64      `json:"cost_usd,omitempty"`
	Tokens  event.Tokens `json:"tokens,omitzero"`
	// Interrupted says that the run ended before every call had a result of its own.
	Interrupted bool `json:"interrupted,omitempty"`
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

// An Open round is one in which not every call has its result yet.
type Open struct {
	Kind      Kind              `json:"kind"`
	Upstream  string            `json:"upstream"`
	Model     string            `json:"model"`
	Assistant chat.Message      `json:"assistant"`          // with all its calls, the client's too
	Results   []*string         `json:"results"`            // for each of those calls; nil where there is none yet
	Pictures  map[int][]Picture `json:"pictures,omitempty"` // of those results
	Index     int               `json:"index,omitempty"`
	Code      string            `json:"code,omitempty"`      // of an approval
	CodeOnly  bool              `json:"code_only,omitempty"` // a bare "approve" does not count
	Calls     []Call            `json:"calls,omitempty"`     // for the transcript
}

func (o *Open) result(i int) *string {
	if i < len(o.Results) {
		return o.Results[i]
	}
	return nil
}

// A Turn is the hidden part of one answer.
type Turn struct {
	ID          string  `json:"id"`
	Fingerprint string  `json:"fingerprint"`
	Answer      string  `json:"answer"` // its answerPrint
	Rounds      []Round `json:"rounds,omitempty"`
	Open        *Open   `json:"open,omitempty"`
	// Resumes names the turn whose open round is the first one here.
	Resumes string `json:"resumes,omitempty"`
	// Notice is what the model was told before the turn; see Thread.Notice.
	Notice string `json:"notice,omitempty"`
}

// A Ref names a stored turn. The zero Ref names none.
type Ref struct {
	Session string `json:"session"` // its UID
	Turn    string `json:"turn"`
}

// Fit keeps the newest turns that fit in a number of tokens. Once any must go it
// drops a quarter more, so that the prompt's start stays the same for some turns
// and upstreams can cache it. The newest turn is kept, with its open round and
// as many of its last rounds as fit.
func Fit(turns []Turn, tokens int) []Turn {
	size := 0
	for _, t := range turns {
		size += t.size()
	}
	exceeds := func(tokens int) bool { return trim.Estimate(size, 0) > tokens }
	if !exceeds(tokens) || len(turns) == 0 {
		return turns
	}
	for len(turns) > 1 && exceeds(tokens*3/4) {
		size -= turns[0].size()
		turns = turns[1:]
	}
	turns = slices.Clone(turns)
	for oldest := &turns[0]; exceeds(tokens) && len(oldest.Rounds) > 0; {
		size -= oldest.Rounds[0].Size()
		oldest.Rounds, oldest.Resumes = oldest.Rounds[1:], ""
	}
	return turns
}

func (t Turn) size() (bytes int) {
	for _, r := range t.Rounds {
		bytes += r.Size()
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

// Size is the length of the round's messages.
func (r Round) Size() (bytes int) {
	for _, m := range r.Messages {
		bytes += len(m.Raw)
	}
	return bytes
}
