package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"html"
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
	return &failure{endpoint: in.endpoint, cause: cmp.Or(context.Cause(in.ctx), err), taken: true}
}

// readFailure finds the message wherever it is.
func (e *endpoint) readFailure(status int, header http.Header, body []byte) *failure {
	f := &failure{endpoint: e, status: status, retryAfter: retryAfter(header, time.Now()), noRetry: header.Get("X-Should-Retry") == "false"}
	if value, err := rawjson.Parse(body); err == nil {
		f.read(value, 0)
	} else {
		f.message = plainText(string(body))
	}
	if status < 300 {
		f.status = f.impliedStatus()
	}
	f.message = clip(e.scrub(cmp.Or(f.message, f.code, http.StatusText(f.status))), maxMessageSize)
	f.kind, f.code, f.param = clip(e.scrub(f.kind), 100), clip(e.scrub(f.code), 100), clip(e.scrub(f.param), 200)
	if f.retryAfter == 0 && f.status >= http.StatusTooManyRequests {
		f.retryAfter = f.delayInBody()
	}
	return f
}

func (f *failure) read(v rawjson.Value, depth int) {
	if depth > 6 {
		return
	}
	switch v.Kind() {
	case rawjson.String: // gateways wrap the vendor's error in a string
		if inner, err := rawjson.Parse(v.AppendText(nil)); err == nil && inner.Kind() >= rawjson.List {
			f.read(inner, depth+1)
		}
		f.message = cmp.Or(f.message, v.Text())
	case rawjson.List:
		if f.message = validationErrors(v); f.message == "" {
			f.read(v.First(), depth+1)
		}
	case rawjson.Map:
		f.detail = v
		f.kind, f.code, f.param = cmp.Or(v.Get("type").Text(), f.kind), cmp.Or(v.Get("code").Text(), f.code), cmp.Or(v.Get("param").Text(), f.param)
		f.read(v.Get("metadata", "raw"), depth+1) // where OpenRouter keeps the provider's words
		for _, name := range [...]string{"error", "message", "detail", "errors", "x_groq", "msg", "Message", "error_description", "title"} {
			if f.message == "" {
				f.read(v.Get(name), depth+1)
			}
		}
	}
}

// validationErrors words pydantic's list of faults as "place: message (type)".
func validationErrors(list rawjson.Value) string {
	var lines []string
	for item := range list.Items() {
		var place []string
		for step := range item.Get("loc").Items() {
			place = append(place, strings.Trim(string(step), `"`))
		}
		if place != nil {
			lines = append(lines, fmt.Sprintf("%s: %s (%s)", strings.Join(place, "."), item.Get("msg").Text(), item.Get("type").Text()))
		}
	}
	return strings.Join(lines, "; ")
}

// pattern compiles a regular expression on first use, since most processes never see most errors.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var markup = pattern(`(?is)<(script|style)\b.*?</(script|style)>|<[^>]*>`)

func plainText(page string) string {
	if strings.HasPrefix(strings.TrimSpace(page), "<") {
		page = html.UnescapeString(markup().ReplaceAllString(page, " "))
	}
	return strings.Join(strings.Fields(page), " ")
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// impliedStatus is what an error inside a 200 would have had.
func (f *failure) impliedStatus() int {
	for _, name := range [...]string{"code", "status", "status_code"} {
		if status := f.detail.Get(name).Int(); status >= 400 && status < 600 {
			return status
		}
	}
	switch {
	case f.code == "rate_limit_exceeded":
		return http.StatusTooManyRequests
	case f.kind == "invalid_request_error" || f.code == "context_length_exceeded" || f.code == "invalid_prompt":
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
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
	if op, ok := errors.AsType[*net.OpError](f.cause); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return "could not be reached; check that it is running and that its base_url is right"
	}
	if errors.Is(f.cause, chat.ErrMalformed) {
		return "sent an " + f.cause.Error()
	}
	return "broke off the connection before its answer was complete; try again"
}
