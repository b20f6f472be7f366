package custom

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/internal/config"
	"toolgate/internal/tool"
)

var placeholder = regexp.MustCompile(`\{[\w-]+\}`)

// endpoint is the template of a request. An argument goes where the template
// has its name in braces; the others go in the query, or in a JSON body if the
// method takes one.
type endpoint struct {
	tool    string
	method  string
	origin  string // scheme and host, which no argument can change
	path    string
	query   string
	headers map[string]string
	fields  map[string]any // the declared arguments
}

func newEndpoint(name string, cfg config.HTTPTool, fields map[string]any) (*endpoint, error) {
	e := &endpoint{tool: name, method: strings.ToUpper(cfg.Method), headers: cfg.Headers, fields: fields}
	address, _, _ := strings.Cut(cfg.URL, "#")
	address, e.query, _ = strings.Cut(address, "?")
	scheme, rest, _ := strings.Cut(address, "://")
	host, path, _ := strings.Cut(rest, "/")
	e.origin, e.path = scheme+"://"+host, "/"+path
	if u, err := url.Parse(e.origin); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.Contains(host, "{") {
		return nil, errors.New("http.url must begin with http:// or https:// and a fixed host; put {arguments} in its path or query")
	}
	for _, found := range placeholder.FindAllString(e.path+e.query, -1) {
		if _, declared := fields[strings.Trim(found, "{}")]; !declared {
			return nil, fmt.Errorf("http.url has %s; declare it in parameters.properties", found)
		}
	}
	return e, nil
}

func (e *endpoint) effect() tool.Effect {
	if e.method == http.MethodGet || e.method == http.MethodHead {
		return tool.Fetch
	}
	return tool.Act
}

func (e *endpoint) request(ctx context.Context, raw json.RawMessage) (*http.Request, error) {
	f := filler{fields: e.fields}
	if err := json.Unmarshal(raw, &f.args); err != nil {
		return nil, err
	}
	f.unplaced = maps.Clone(f.args)
	address := e.origin + f.path(e.path)
	query := f.fill(e.query, url.QueryEscape)
	header := f.header(e.headers)

	var body io.Reader
	if e.effect() == tool.Fetch || e.method == http.MethodDelete {
		query = f.extend(query)
	} else {
		data, _ := json.Marshal(f.unplaced)
		body = bytes.NewReader(data)
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	}
	if f.fault != nil {
		return nil, f.fault
	}
	if query != "" {
		address += "?" + query
	}
	req, err := http.NewRequestWithContext(ctx, e.method, address, body)
	if err != nil {
		return nil, errors.New("the tool's URL or method is malformed; tell the user") // err would show the URL
	}
	req.Header = header
	return req, nil
}

// filler puts one call's arguments in their places, and keeps a fault if it meets any.
type filler struct {
	fields   map[string]any
	args     map[string]json.RawMessage
	unplaced map[string]json.RawMessage
	fault    error
}

// fill replaces placeholders in one pass, so that an argument can't bring in another.
func (f *filler) fill(template string, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(found string) string {
		name := strings.Trim(found, "{}")
		if _, declared := f.fields[name]; !declared {
			return found
		}
		delete(f.unplaced, name)
		return escape(text(f.args[name]))
	})
}

func (f *filler) path(template string) string {
	segments := strings.Split(template, "/")
	for i, segment := range segments {
		segments[i] = f.fill(segment, url.PathEscape)
		if segments[i] == segment {
			continue
		}
		// Some servers unescape before they resolve dots.
		plain, _ := url.PathUnescape(segments[i])
		steps := strings.FieldsFunc(plain, func(r rune) bool { return r == '/' || r == '\\' })
		if len(steps) == 0 || slices.Contains(steps, ".") || slices.Contains(steps, "..") {
			f.fault = tool.Invalid(`%s is part of a path, so it cannot be empty or hold the steps "." or ".."`, strings.Join(placeholder.FindAllString(segment, -1), " "))
		}
	}
	return strings.Join(segments, "/")
}

func (f *filler) header(templates map[string]string) http.Header {
	header := http.Header{}
	for name, template := range templates {
		value := f.fill(template, func(s string) string { return s })
		if !httpguts.ValidHeaderFieldValue(value) {
			f.fault = tool.Invalid("an argument goes in the header %s, so it cannot hold control characters", name)
		}
		header.Set(name, value)
	}
	return header
}

// extend adds the arguments that have no place yet. None may double a
// parameter that the operator has set.
func (f *filler) extend(query string) string {
	fixed, _ := url.ParseQuery(query)
	added := url.Values{}
	for name, value := range f.unplaced {
		if fixed.Has(name) {
			f.fault = tool.Invalid("%q is set by the operator; leave it out", name)
		}
		var list []json.RawMessage
		if json.Unmarshal(value, &list) != nil {
			list = []json.RawMessage{value}
		}
		for _, item := range list {
			added.Add(name, text(item))
		}
	}
	return strings.Trim(query+"&"+added.Encode(), "&")
}

// text returns a JSON string's content, and any other value as it is written.
func text(value json.RawMessage) string {
	var s string
	if json.Unmarshal(value, &s) != nil {
		return string(value)
	}
	return s
}
