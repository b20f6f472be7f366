// Package tool defines what a tool is: its manual, its effect, and the function
// that runs it.
//
// A tool does its job and nothing else. Validation, the gate, time limits,
// masking, cutting and delimiting are done around it, once, by toolexec.
package tool

import (
	"context"
	"encoding/json"

	"toolgate/internal/config"
	"toolgate/internal/policy"
)

// A Tool is a function that the model, or its code, may call.
type Tool struct {
	Name        string
	Toolset     string
	Description string
	// Parameters is a JSON Schema of type object. An object that lists
	// properties takes no others, unless it sets additionalProperties.
	Parameters string
	// MaxBytes bounds top-level string arguments, by name. JSON Schema counts
	// characters, and the bounds would lengthen every request.
	MaxBytes map[string]int
	Effect   Effect
	// Advice, if set, joins the system message wherever the tool is offered. Text
	// that several tools share is sent once.
	Advice func(*config.Profile) string
	// Withheld keeps the tool from the model, because something that it needs is
	// not installed. Settings may still name it.
	Withheld bool
	// ModelOnly keeps the tool from sandboxed code.
	ModelOnly bool

	// Sandboxed says that Run needs the sandbox. Waiting for one does not count
	// against the call's time.
	Sandboxed bool
	// KeepsTime says that Run itself stops at Env.Timeout, and reports what it
	// has by then. Its context lasts a little longer.
	KeepsTime bool

	// Check, if set, applies the hard rules (Deny) and the always-confirm rules
	// (Ask) to a call. It changes nothing.
	Check Func[policy.Verdict]
	// Run carries out a call. The text of an error goes to the model; see Denied,
	// Invalid and Outage for the errors that mean more.
	Run Func[Result]
}

// A Feed is a toolset whose members come and go. Their names begin with the
// toolset's and an underscore.
type Feed interface {
	Toolset() string
	// Tools returns the present members, and a number that grows when they
	// change. It is called for every request, and does not wait.
	Tools() (tools []Tool, version uint64)
}

// A Func takes arguments that the tool's schema has accepted.
type Func[R any] func(ctx context.Context, env *Env, args json.RawMessage) (R, error)

// Typed makes a Func of a function that takes its arguments as a struct.
func Typed[A, R any](f func(context.Context, *Env, A) (R, error)) Func[R] {
	return func(ctx context.Context, env *Env, raw json.RawMessage) (R, error) {
		var args A
		if err := json.Unmarshal(raw, &args); err != nil {
			var none R
			return none, Invalid("%v", err)
		}
		return f(ctx, env, args)
	}
}

// Effect is what a tool can do. It decides which modes ask first, and which
// calls may run side by side.
type Effect int

// The zero Effect is the one that is trusted least.
const (
	Act     Effect = iota // may change a system outside the proxy
	Fetch                 // reads from outside the proxy
	Execute               // runs a program in the sandbox
	Write                 // changes files or long-term memory
	Plan                  // changes only the model's notes on this session
	Read                  // reads files or notes
	Ask                   // ends the turn; the result's text is a question to the user
)

// ReadOnly reports whether calls with this effect may overlap.
func (e Effect) ReadOnly() bool { return e == Read || e == Fetch }
