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

// The refusals that every front has.
var (
	ErrNoModel    = Invalid("model", "The request names no model; GET /v1/models lists them.")
	ErrNoMessages = Invalid("messages", "The request has no messages; send at least one.")
)

// NoSuchModel is the error for a model that no upstream serves.
func NoSuchModel(model string) error {
	return &Error{Status: http.StatusNotFound, Code: "model_not_found", Param: "model",
		Message: fmt.Sprintf("no upstream serves the model %.100q; GET /v1/models lists those that are served", model)}
}

// TooMany refuses a request that has more than limit of something.
func TooMany(param string, limit int, what string) *Error {
	return Invalid(param, "The request has more than %d %s; send fewer.", limit, what)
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

func quoteOrNull(text string) rawjson.Value {
	if text == "" {
		return rawjson.Null
	}
	return rawjson.Quote(text)
}
