package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const maxMessageSize = 2000

// A failure is an attempt that gave no reply, in one shape whatever the vendor's.
type failure struct {
	endpoint *endpoint
	status   int   // the upstream's; 0 if cause is set
	cause    error // of a call that broke or timed out

	message, kind, code, param string
	detail                     rawjson.Value // the object that held the message
	retryAfter                 time.Duration
	noRetry                    bool // the upstream asked for none

	taken        bool // the upstream began to work, so the attempt costs money
	callersToken bool // the credential was the caller's own
	final        bool // part of the answer has reached the client
}

func (f *failure) Error() string { return f.forClient().Error() }

// broken is the failure of a call that could not be made, or read to its end.
func (in incoming) broken(err error) *failure {
	if reported, ok := errors.AsType[*chat.ReportedError](err); ok {
		f := in.endpoint.readFailure(in.StatusCode, in.Header, reported.Body)
		f.taken = true
		return f
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the address may hold a secret
	}
	return &failure{endpoint: in.endpoint, cause: cmp.Or(context.Cause(in.body.ctx), err), taken: true}
}

// says reports whether the error's words include any of the phrases, which are in lower case.
func (f *failure) says(phrases ...string) bool {
	words := strings.ToLower(f.message + " " + f.code + " " + f.kind + " " + f.param)
	for _, phrase := range phrases {
		if strings.Contains(words, phrase) {
			return true
		}
	}
	return false
}

func (f *failure) timedOut() bool { return errors.Is(f.cause, errTimeout) }

func (f *failure) keyRefused() bool {
	return f.status == http.StatusUnauthorized ||
		f.status == http.StatusForbidden && !f.says("flagged", "moderation", "guardrail", "content_policy", "content policy") ||
		f.status == http.StatusBadRequest && f.says("api key not valid", "valid api key", "api key expired", "incorrect api key")
}

// Signs that an account's money or quota is used up. Only the start of a message
// counts, since the rest may quote the request.
var (
	creditCodes = []string{"insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "billing_not_active", "billing_error", "exceeded_current_quota_error"}
	creditWords = pattern(`(?i)^(?:your credit balance is too low|insufficient (?:balance|credits)|you have reached your specified (?:workspace )?API usage limits)`)
)

func (f *failure) outOfCredit() bool {
	return f.status == http.StatusPaymentRequired || slices.Contains(creditCodes, f.code) || slices.Contains(creditCodes, f.kind) || creditWords().MatchString(f.message)
}

// transient reports whether the same call may well work a moment later. One that timed out has had its time.
func (f *failure) transient() bool {
	switch {
	case f.noRetry || f.timedOut() || f.outOfCredit():
		return false
	case f.cause != nil:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](f.cause)
		return !untrusted && !errors.Is(f.cause, chat.ErrMalformed)
	}
	return f.status == http.StatusRequestTimeout || f.status == http.StatusTooManyRequests ||
		f.status >= 500 && f.status != http.StatusNotImplemented
}

// upstreamsFault reports whether another upstream might answer the same call.
func (f *failure) upstreamsFault() bool {
	if f.keyRefused() && !f.outOfCredit() {
		return !f.callersToken
	}
	return f.status < 400 || f.status >= 500 ||
		f.outOfCredit() || f.status == http.StatusRequestTimeout || f.status == http.StatusTooManyRequests
}

func (f *failure) forClient() *chat.Error {
	name := f.endpoint.Name
	e := &chat.Error{Status: http.StatusBadGateway, Code: "upstream_error", RetryAfter: f.retryAfter}
	switch {
	case f.timedOut():
		e.Status, e.Code = http.StatusGatewayTimeout, "upstream_timeout"
		e.Message = fmt.Sprintf("The upstream %q did not answer in time; try again, or raise its timeout (now %v).", name, f.endpoint.Timeout)
	case f.cause != nil:
		e.Message, e.Cause = fmt.Sprintf("The upstream %q %s.", name, f.explainCause()), f.cause
	case f.outOfCredit() && !f.callersToken: // the operator's bill is not the client's business
		e.Status, e.Type, e.Code = http.StatusTooManyRequests, "insufficient_quota", "insufficient_quota"
		if f.status == http.StatusPaymentRequired {
			e.Status = f.status
		}
		e.Message, e.Cause = fmt.Sprintf("The proxy's account at the upstream %q has no credit or quota left; tell its operator.", name), errors.New(f.message)
	case f.keyRefused() && !f.callersToken:
		// Vendors quote part of a key that they refuse, so their words are for the log only.
		e.Message = fmt.Sprintf("The upstream %q refused the proxy's credentials (status %d); its api_key must be set, valid and allowed this model.", name, f.status)
		e.Cause = errors.New(f.message)
	case f.status < 400:
		e.Message = fmt.Sprintf("The upstream %q redirects to another address (status %d); its base_url must name that address.", name, f.status)
	case f.status >= 500:
		e.Message = fmt.Sprintf("The upstream %q failed (status %d): %s", name, f.status, f.message)
	default:
		e.Status, e.Type, e.Param, e.Message = f.status, f.kind, f.param, f.message
		e.Code = cmp.Or(f.code, usualCodes[f.status], "upstream_error")
	}
	return e
}

var usualCodes = map[int]string{400: "invalid_request", 401: "invalid_api_key", 413: "request_too_large", 422: "invalid_request", 429: "rate_limit_exceeded"}

// explainCause names the kind of fault, but no address of the operator's network.
func (f *failure) explainCause() string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](f.cause); untrusted {
		return "has a certificate that is not trusted; check its base_url, or set SSL_CERT_FILE"
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](f.cause); notTLS {
		return "does not speak TLS; its base_url may have to begin with http://"
	}
	if op, ok := errors.AsType[*net.OpError](f.cause); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return "could not be reached; check that it is running and that its base_url is right"
	}
	if errors.Is(f.cause, chat.ErrMalformed) {
		return "sent an " + f.cause.Error()
	}
	return "broke off the connection before its answer was complete; try again"
}

// pattern compiles a regular expression on first use, since most processes never see most errors.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
