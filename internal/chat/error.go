// Package chat owns the wire format of chat completions.
//
// Requests and messages stay raw JSON, and only what must change is edited, so
// unknown fields survive in both directions. An Assembler reads an upstream's
// answer in any dialect; a Stream and AppendCompletion write the client's in
// the one form that every client accepts.
package chat

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"toolgate/internal/rawjson"
)

// Error is a failure as the client is told it, in OpenAI's envelope.
type Error struct {
	Status     int
	Type       string // by default, the usual one for Status
	Code       string
	Param      string
	Message    string
	RetryAfter time.Duration
	Toolgate   []byte // the extra field's JSON, once a run has worked
	Cause      error  // for the log; never sent
}

// Invalid returns a 400 that blames one parameter of the request, or none.
func Invalid(param, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: "invalid_request", Param: param, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + ": " + e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// AppendJSON appends the envelope.
func (e *Error) AppendJSON(dst []byte) []byte {
	envelope := rawjson.Build("error", rawjson.Build(
		"message", e.Message,
		"type", cmp.Or(e.Type, errorType(e.Status)),
		"param", quoteOrNull(e.Param),
		"code", quoteOrNull(e.Code),
	))
	if e.Toolgate != nil {
		envelope = envelope.With("toolgate", e.Toolgate)
	}
	return append(dst, envelope...)
}

func errorType(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= 400 && status < 500:
		return "invalid_request_error"
	}
	return "server_error"
}

var null = rawjson.Value("null")

func quoteOrNull(text string) rawjson.Value {
	if text == "" {
		return null
	}
	return rawjson.Quote(text)
}
