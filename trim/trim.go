// Package trim fits a chat history into a model's context window.
//
// Its functions are pure. [Fit] is given the whole history before every call,
// and trims it as if it had watched it grow: in a large step whenever it passed
// 80% of the window, and not at all in between. So the same beginning is sent
// for many rounds in a row, and prompt caches keep working, with nothing stored.
package trim

import (
	"bytes"
	"fmt"
	"slices"

	"toolgate/internal/rawjson"
)

// A Message is one message in the format of OpenAI's chat completions.
type Message struct {
	JSON        []byte
	Own         bool // the caller added it; any other belongs to the caller's client
	TextBytes   int  // the length of JSON without its attachments' data
	Attachments int  // images, sounds and files
}

func (m Message) value() rawjson.Value { return bytes.TrimSpace(m.JSON) }

// Options say what a history must fit.
type Options struct {
	Window    int     // in tokens; 0 is unknown, and nothing is trimmed
	Reserved  int     // the [Estimate] of all else that is sent, such as tools
	CutClient bool    // the client's messages may be trimmed too
	Scale     float64 // from [Correct]; 0 is 1
}

// Result is a history that fits. Token counts are scaled estimates, Reserved included.
type Result struct {
	Messages      []Message // the slice that was given, unless Changed
	Before, After int       // tokens
	Shrunk        int       // tool results that were shortened
	Dropped       int       // messages that a summary replaces
	ClientCut     bool      // some of either were the client's
}

// Changed reports whether anything was trimmed.
func (r Result) Changed() bool { return r.Shrunk+r.Dropped > 0 }

// TooLongError says that what must be kept is more than the window holds.
type TooLongError struct{ Tokens, Window int }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the system message, the tools and the newest messages take about %d tokens, "+
		"and the context window holds %d; shorten them or use a model with a larger window", e.Tokens, e.Window)
}

// Fit shortens old tool results first, and then leaves out the oldest rounds and
// turns, noting at the end of the system message what is missing. It keeps system
// messages, the last user message, the newest round and, where they fit, the
// newest eight messages. A call is never parted from its result, or changed.
//
// The only error is a [*TooLongError]. Without CutClient there is none: an
// estimate is no reason to refuse a client what the model itself may accept.
func Fit(messages []Message, o Options) (Result, error) {
	total := o.scaled(o.Reserved)
	for _, m := range messages {
		total += o.tokens(m)
	}
	result := Result{Messages: messages, Before: total, After: total}
	mayTrim := o.CutClient || slices.ContainsFunc(messages, func(m Message) bool { return m.Own })
	if o.Window <= 0 || total <= o.share(highPercent) || !mayTrim {
		return result, nil
	}
	if trimmed := replay(messages, o).result(); trimmed.After < total {
		result, result.Before = trimmed, total
	}
	if o.CutClient && result.After > o.Window {
		return Result{}, &TooLongError{Tokens: result.After, Window: o.Window}
	}
	return result, nil
}

func (o Options) share(percent int) int { return o.Window * percent / 100 }
