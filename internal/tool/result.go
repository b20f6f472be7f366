package tool

import "fmt"

// Result is what a call produced.
type Result struct {
	Text    string
	Outcome Outcome // "" is OK
	// ExitStatus is set by tools that run a program.
	ExitStatus *int
	// Source is set if Text is content from outside.
	Source Source
	// Rest says how to get what is left out, should Text be cut.
	Rest string
	// Images follow Text, for a model that can see. Text must make sense without them.
	Images []Image
}

// An Image is a picture that the sandbox has scaled down for a model.
type Image struct {
	MediaType string
	Data      []byte
}

// Outcome is how a call ended.
type Outcome string

// The outcomes, as answers, metrics and the audit trail name them.
const (
	OK        Outcome = "ok"
	Failed    Outcome = "error"
	Malformed Outcome = "invalid"
	Refused   Outcome = "denied"
	TimedOut  Outcome = "timeout"
)

// Source says where outside content came from.
type Source struct {
	Kind string // FromWeb, FromTool or FromFile
	Name string // a URL, a tool or a path
}

// The kinds of outside content.
const (
	FromWeb  = "web"
	FromTool = "tool"
	FromFile = "file"
)

// Fault is an error that gives its call an outcome other than Failed.
type Fault struct {
	Outcome Outcome
	Message string
}

func (f *Fault) Error() string { return f.Message }

// Denied returns the error for a call that a rule stopped while it ran.
func Denied(format string, args ...any) error {
	return &Fault{Refused, fmt.Sprintf(format, args...)}
}

// Invalid returns the error for arguments whose fault no schema can express.
func Invalid(format string, args ...any) error {
	return &Fault{Malformed, fmt.Sprintf(format, args...)}
}

// Outage is a failure of the proxy's own parts. The model can do nothing about
// it, so it ends the request.
type Outage struct{ Err error }

func (o Outage) Error() string { return o.Err.Error() }
func (o Outage) Unwrap() error { return o.Err }
