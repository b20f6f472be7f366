package run

import (
	"context"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/history"
	"toolgate/internal/session"
	"toolgate/internal/upstream"
)

// A Request is what any front asks of the loop. Nothing in it may change afterwards.
type Request struct {
	Caller
	Chat  *chat.Request
	Offer Offer
	Voice Voice

	// With neither of these, the conversation is found by its fingerprint.
	Session string      // the name of one
	Parent  history.Ref // an earlier answer's Turn

	// Attached, if set, lists the files that a user's message only names.
	Attached func(chat.Message) []session.Attachment

	// Charge, if set, is told the size of each stored file that is about to be held in memory, and may refuse it.
	Charge func(bytes int64) error

	Extras

	// Body is the request as it came. Two requests are the same if their key, end
	// user, session name and Body are.
	Body  []byte
	Retry bool   // the client says that it has sent the request before
	Once  string // an idempotency key: all requests that bear it get one run

	LinkBase string // what links to files begin with
}

// Extras are the parts of a Request that few have. They are stored with a background run.
type Extras struct {
	// SessionUser, if set, is the end user whose session Session names, in place of the caller's own.
	SessionUser *string `json:"session_user,omitempty"`
	// Branching, if it is the same as Session, makes that the name of a chat, which forks on a regenerate or an edit.
	Branching string `json:"branching,omitempty"`
	UserName  string `json:"user_name,omitempty"` // what to call the end user
	// Ancestor is the turn to continue from if no fingerprint finds one, as after a summary.
	Ancestor history.Ref `json:"ancestor,omitzero"`

	Files []string `json:"files,omitempty"` // ids of uploads that belong in the workspace, though no message has them
	// VendorFiles lets a file's id that the proxy does not know go to the upstream.
	VendorFiles bool `json:"vendor_files,omitempty"`

	Note     string   `json:"note,omitempty"`      // follows the tools' system text
	Notices  []string `json:"notices,omitempty"`   // of what the front has left out
	MaxCalls int      `json:"max_calls,omitempty"` // after so many calls of the proxy's, the model answers; 0 for no limit
}

// A Caller is who pays for upstream calls, with the settings that their request began with.
type Caller struct {
	Key       *config.Key
	User      string // the end user, or ""
	RequestID string
	Upstream  upstream.Caller

	Router Router
}

// Router is what the loop needs of an [upstream.Router].
type Router interface {
	Route(model string) (upstream string, ok bool)
	Window(ctx context.Context, upstream, model string) int
	Complete(ctx context.Context, call upstream.Call) (upstream.Result, error)
}

// ForSession returns the caller as sessions know them.
func (c Caller) ForSession() session.Caller {
	profile := c.Key.Profile
	return session.Caller{Key: c.Key.Name, User: c.User, Request: c.RequestID, Workspace: profile.Workspace, Share: profile.Limits.Sandboxes}
}

func (c Caller) scope() event.Scope {
	return event.Scope{Key: c.Key.Name, User: c.User, Request: c.RequestID}
}

// A Voice words what the proxy itself says in an answer, and understands the
// user's reply. The loop needs the words, since a turn is stored under the
// requestHash of all that its client sees.
type Voice interface {
	// Postscript returns the paragraphs that follow the model's text.
	Postscript(report *Report) []string
	// Tell words a stop. It comes last, since it may be a question.
	Tell(stop *Stop, report *Report) string
	// Hides reports whether the model's text could hide from a reader what follows it.
	Hides(text string) bool
	// Consent reads the reply to an approval question.
	Consent(reply chat.Message) Consent
}

// A Consent is a user's reply to an approval question.
type Consent struct {
	Verb Verb
	Code string // "" for a bare verb
	// Earlier says that some question of the conversation gave out Code.
	Earlier bool
}

// A Verb is what a reply decides. Any reply but these two decides nothing.
type Verb string

// The verbs.
const (
	Approve Verb = "approve"
	Deny    Verb = "deny"
)
