package run

import (
	"time"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/tool"
)

// A Client takes a run's events, one at a time and in order. The run waits for
// it, so nothing queues for a slow one. An event is valid only during Send.
type Client interface {
	Send(Event) error
}

// An Event is a pointer to one of the types below. A run that is answered ends
// with [Ended]; any other ends with Do's error, or in the background with [Failed].
type Event interface {
	name() string // in a stored log
}

// Started comes first. It comes again, with another ID, if the request turns
// out to repeat an earlier run.
type Started struct{ ID string }

// Balances is the state of the caller's budgets, after a hold or a settle.
type Balances struct{ All []budgets.Balance }

// Delta is a piece of text, reasoning or refusal, the model's or the proxy's.
// Only a request for a stream gets any, and their Content adds up to the answer's text.
type Delta struct{ *chat.Delta }

// Replied ends each of the model's replies. Its text is for the client only as
// far as a Delta or the answer has it.
type Replied struct{ Reply *chat.Reply }

// A Call is one of the model's calls to the proxy's tools.
type Call struct {
	ID        string
	Name      string
	Arguments string // with secrets masked
	Session   string // the id of the session that it works in
	UID       string // of that session
}

// CallStarted says that a call has passed the gate and is being made.
type CallStarted struct{ Call }

// CallEnded gives a call's result. One that never passed the gate has no CallStarted.
type CallEnded struct {
	Call
	Output     string // masked and cut
	Outcome    string // ok, error, invalid, denied or timeout
	ExitStatus *int
	Duration   time.Duration
	Images     []tool.Image `json:",omitempty"`
}

// RoundEnded follows the results of a round. It lists the files that the turn has left for the user so far.
type RoundEnded struct{ Files []File }

// Paused says that a call waits for an operator's approval.
type Paused struct{ Tool string }

// Restarted says that another replica has taken up a background run. The reply
// that was under way, if any, is asked for anew.
type Restarted struct{}

// Ended is the answer. Its turn has been stored.
type Ended struct {
	Answer chat.Answer // without Toolgate, which is the Report
	Report Report
	Stop   *Stop       // nil if the model was done
	Turn   history.Ref // as a later request's Parent
}

// Failed ends a background run that has no answer.
type Failed struct{ Error *chat.Error }

func (*Started) name() string     { return "started" }
func (*Balances) name() string    { return "balances" }
func (*Delta) name() string       { return "delta" }
func (*Replied) name() string     { return "replied" }
func (*CallStarted) name() string { return "call_started" }
func (*CallEnded) name() string   { return "call_ended" }
func (*RoundEnded) name() string  { return "round_ended" }
func (*Paused) name() string      { return "paused" }
func (*Restarted) name() string   { return "restarted" }
func (*Ended) name() string       { return "ended" }
func (*Failed) name() string      { return "failed" }
