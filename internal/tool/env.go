package tool

import (
	"context"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/policy"
	"toolgate/sandbox"
)

// Env is the setting of one call.
type Env struct {
	Key     string
	User    string // the end user, or ""
	Profile *config.Profile
	Policy  *policy.Policy
	Session Session

	// Timeout is how long the call may take.
	Timeout time.Duration
	// ResultLimit is the size in bytes past which the result's text is cut. A
	// tool that can page its output stays under it.
	ResultLimit int
	// FromCode says that the result goes to a program, not to the model.
	FromCode bool
	// HasSecret reports whether text holds a configured secret or looks like one.
	HasSecret func(text string) bool
	// Sandbox returns the session's sandbox, with its ways out connected. Tools
	// use this one rather than the Session's.
	Sandbox func(ctx context.Context) (*sandbox.Sandbox, error)
}

// Session is the state that outlives a call. It is safe for concurrent use.
type Session interface {
	// Sandbox returns the live sandbox. After one has died, it returns a new one
	// that holds the last checkpoint.
	Sandbox(ctx context.Context) (*sandbox.Sandbox, error)
	// TakeNotice returns, once, what the model must learn about its sandbox, such
	// as that its variables are gone.
	TakeNotice() string
	// Rollback puts the workspace back to a checkpoint, or with "" undoes the last
	// round that changed it, and says what changed.
	Rollback(ctx context.Context, checkpoint string) (summary string, err error)

	// Note returns one of the model's notes on this session, or "".
	Note(name string) string
	SetNote(name, text string)

	// Outside reports whether content from outside has entered the session.
	Outside() bool
	MarkOutside()

	// ToolCalls counts the session's calls, over all its requests.
	ToolCalls() int
	CountCall()
}

// Scratchpad names the note in which the model says what it means to do.
const Scratchpad = "scratchpad"
