package messages

import (
	"cmp"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

var errorTypes = map[int]string{
	http.StatusUnauthorized:       "authentication_error",
	http.StatusPaymentRequired:    "billing_error",
	http.StatusForbidden:          "permission_error",
	http.StatusNotFound:           "not_found_error",
	http.StatusFailedDependency:   "api_error",
	http.StatusTooManyRequests:    "rate_limit_error",
	http.StatusServiceUnavailable: "overloaded_error",
	http.StatusGatewayTimeout:     "timeout_error",
}

// tooLong is how Anthropic says that the context is full. Claude Code compacts its history on these words.
const tooLong = "prompt is too long"

// errorBody is Anthropic's envelope, with the proxy's code beside the type.
func errorBody(e *chat.Error) []byte {
	kind, message := cmp.Or(errorTypes[e.Status], "invalid_request_error"), e.Message
	if e.Status >= 500 {
		kind = cmp.Or(errorTypes[e.Status], "api_error")
	}
	if e.Code == "context_length_exceeded" && !strings.Contains(message, tooLong) {
		message = tooLong + ": " + message
	}
	return rawjson.Build("type", "error", "error", rawjson.Build("type", kind, "message", message, "code", e.Code), "toolgate", rawjson.Value(e.Toolgate))
}
