package front

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/control"
	"toolgate/internal/keys"
	"toolgate/internal/run"
	"toolgate/internal/session"
	"toolgate/internal/store"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
	"toolgate/trim"
)

// statusClientGone is the one that nginx made usual. Only logs and metrics see it.
const statusClientGone = 499

// fail tells the client of an error, in whatever way is still open.
func (x *Exchange) fail(err error) {
	if cause := context.Cause(x.Ctx()); errors.Is(cause, run.ErrShuttingDown) {
		err = cause
	} else if cause != nil && !errors.Is(err, errTooSlow) {
		err = run.ErrClientGone
	}
	e := *Explain(err)
	x.Summary.Code, x.Summary.Cause = e.Code, err
	if x.run != nil && e.Status != statusClientGone {
		if done := x.run.Summary(); done.Worked {
			x.afterWork(&e, done)
		}
	}
	x.Summary.Status = e.Status

	switch {
	case !x.Response().Committed:
		x.sendError(&e)
	case x.relay != nil && x.relay.timer != nil: // a stream
		_ = x.relay.flush(x.relay.encoder.Fail(&e))
	}
}

func (x *Exchange) sendError(e *chat.Error) {
	// Claude Code would retry a 401 for minutes, in silence.
	if e.Status == http.StatusFailedDependency || e.Status == http.StatusPaymentRequired || e.Status == http.StatusUnauthorized {
		x.Header().Set("X-Should-Retry", "false")
	}
	if e.RetryAfter > 0 {
		x.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Seconds()))))
	}
	if x.Summary.CostUSD > 0 || x.Summary.Unpriced {
		x.SetCost(x.Summary.CostUSD, x.Summary.Unpriced)
	}
	if x.Front.Envelope == nil {
		_ = x.SendBody(e.Status, e.AppendJSON(nil))
	} else {
		_ = x.SendBody(e.Status, x.Front.Envelope(e))
	}
}

// afterWork makes an error one that SDKs leave to the program to retry, and says where the run's work is.
func (x *Exchange) afterWork(e *chat.Error, done run.Summary) {
	e.Status, e.RetryAfter = http.StatusFailedDependency, 0
	done.Report.CostUSD, done.Report.Unpriced = done.Spent.Cost.Dollars(), done.Spent.Unpriced
	e.Toolgate = done.Report.JSON()
	if id := done.Report.Session; id != "" {
		e.Message += fmt.Sprintf(" (Tools have run, in the session %s. The same request, sent again within ten minutes, continues from there.)", id)
		x.setSession(id)
	}
}

// plainErrors are those whose own text is for the client. The first that fits counts.
var plainErrors = []struct {
	err    error
	status int
	code   string
}{
	{run.ErrClientGone, statusClientGone, "client_gone"},
	{run.ErrNotFound, http.StatusNotFound, "run_not_found"},
	{run.ErrMismatch, http.StatusUnprocessableEntity, "idempotency_mismatch"},
	{run.ErrTakenOver, http.StatusConflict, "session_busy"},
	{session.ErrNotFound, http.StatusNotFound, "session_not_found"},
	{session.ErrNoFile, http.StatusNotFound, "file_not_found"},
	{session.ErrBusy, http.StatusConflict, "session_busy"},
	{session.ErrClaimLost, http.StatusConflict, "session_busy"},
	{keys.ErrInvalid, http.StatusUnauthorized, "invalid_api_key"},
	{keys.ErrExpired, http.StatusUnauthorized, "invalid_api_key"},
	{sandbox.ErrUnavailable, http.StatusServiceUnavailable, "sandbox_unavailable"},
	{workspace.ErrQuota, http.StatusRequestEntityTooLarge, "request_too_large"},
	{store.ErrNewerFormat, http.StatusServiceUnavailable, "store_unavailable"},
}

// Explain is what a client may know of err. The cause itself is for the log.
func Explain(err error) *chat.Error {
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
	for _, plain := range plainErrors {
		if errors.Is(err, plain.err) {
			return told(plain.status, plain.code, err)
		}
	}
	switch {
	case errors.Is(err, run.ErrShuttingDown):
		return overloaded(run.ErrShuttingDown.Error())
	case errors.Is(err, control.ErrPaused):
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "paused", Message: "an operator has paused this key or the whole proxy; ask them to resume it"}
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, budgets.ErrUnavailable):
		return &chat.Error{Status: http.StatusServiceUnavailable, Code: "store_unavailable", Message: "the proxy cannot read or write its records; try again, or have the operator run toolgate doctor"}
	default:
		return &chat.Error{Status: http.StatusInternalServerError, Code: "internal_error", Message: "the proxy failed; its log has the cause, under this response's X-Request-Id"}
	}
}
