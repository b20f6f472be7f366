package upstream

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"strings"
	"time"

	"toolgate/internal/rawjson"
)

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
		f.message = validationErrors(v)
		if f.message == "" {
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

var markup = pattern(`(?is)<(script|style)\b.*?</(script|style)>|<[^>]*>`)

func plainText(page string) string {
	if strings.HasPrefix(strings.TrimSpace(page), "<") {
		page = html.UnescapeString(markup().ReplaceAllString(page, " "))
	}
	return strings.Join(strings.Fields(page), " ")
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
