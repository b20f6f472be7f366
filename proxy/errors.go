package proxy

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/keys"
	"toolgate/internal/store"
	"toolgate/sandbox"
	"toolgate/trim"
)

// errClientGone has the status that nginx made usual. Only logs and metrics see it.
var errClientGone = &chat.Error{Status: 499, Code: "client_gone", Message: "the client went away"}

// fail tells the client of an error, in whatever way is still open.
func (x *exchange) fail(err error) {
	if cause := context.Cause(x.ctx()); errors.Is(cause, errShuttingDown) {
		err = cause
	} else if cause != nil && !errors.Is(err, errTooSlow) {
		err = errClientGone
	}
	e := *clientError(err)
	x.summary.Code, x.summary.Cause = e.Code, err

	// SDKs retry 429 and 5xx by themselves, which would run the tools again.
	if x.ranTools && !errors.Is(err, errClientGone) {
		e.Status, e.RetryAfter = http.StatusFailedDependency, 0
	}
	x.summary.Status = e.Status
	if x.stream != nil && x.stream.fail(&e) || x.Response().Committed {
		return
	}
	if x.ranTools || e.Status == http.StatusPaymentRequired {
		x.header().Set("X-Should-Retry", "false")
	}
	if e.RetryAfter > 0 {
		x.header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
	}
	if x.summary.CostUSD > 0 {
		x.setCost(x.summary.CostUSD)
	}
	_ = x.send(e.Status, e.AppendJSON(nil))
}

// clientError is what a client may know of err. The cause itself is for the log.
func clientError(err error) *chat.Error {
	told := func(status int, code string, from error) *chat.Error {
		return &chat.Error{Status: status, Code: code, Message: from.Error()}
	}
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*budgets.ExhaustedError](err); ok {
		return &chat.Error{Status: http.StatusPaymentRequired, Type: "insufficient_quota", Code: "budget_exhausted", Message: e.Error()}
	}
	if e, ok := errors.AsType[*budgets.RateLimitError](err); ok {
		return &chat.Error{Status: http.StatusTooManyRequests, Code: "rate_limit_exceeded", Message: e.Error(), RetryAfter: e.RetryAfter}
	}
	if e, ok := errors.AsType[*budgets.NotPricedError](err); ok {
		return told(http.StatusBadRequest, "model_not_priced", e)
	}
	if e, ok := errors.AsType[*budgets.FieldError](err); ok {
		return chat.Invalid(e.Field, "%v", e)
	}
	if e, ok := errors.AsType[*trim.TooLongError](err); ok {
		return told(http.StatusBadRequest, "context_length_exceeded", e)
	}
	switch {
	case errors.Is(err, keys.ErrInvalid), errors.Is(err, keys.ErrExpired):
		return told(http.StatusUnauthorized, "invalid_api_key", err)
	case errors.Is(err, control.ErrPaused):
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "paused", Message: "an operator has paused this key or the whole proxy; ask them to resume it"}
	case errors.Is(err, sandbox.ErrUnavailable):
		return told(http.StatusServiceUnavailable, "sandbox_unavailable", err)
	case errors.Is(err, store.ErrNewerFormat):
		return told(http.StatusServiceUnavailable, "store_unavailable", err)
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, budgets.ErrUnavailable):
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "store_unavailable", Message: "the proxy cannot read or write its records; try again, or have the operator run toolgate doctor"}
	default:
		return &chat.Error{Status: http.StatusInternalServerError, Code: "internal_error", Message: "the proxy failed; its log has the cause, under this response's X-Request-Id"}
	}
}
