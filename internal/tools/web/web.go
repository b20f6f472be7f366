// Package web is the toolset that reads the public web.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"toolgate/internal/egress"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
)

const (
	maxURL       = 4 << 10
	maxHeader    = 64 << 10
	maxBody      = 2 << 20 // after unpacking
	maxRedirects = 5
	maxTime      = 30 * time.Second
)

type arguments struct {
	URL string `json:"url"`
}

// Tools returns the toolset.
func Tools() []tool.Tool {
	return []tool.Tool{{
		Name:        "webfetch",
		Toolset:     "web",
		Description: "Fetch a public http(s) URL. HTML comes back as Markdown, and other text as it is. Scripts on the page do not run.",
		Parameters:  `{"type":"object","properties":{"url":{"type":"string"}},"required":["url"]}`,
		MaxBytes:    map[string]int{"url": maxURL},
		Effect:      tool.Fetch,
		Check:       tool.Typed(check),
		Run:         tool.Typed(fetch),
	}}
}

// check refuses what is plain from the URL, so that nobody is asked to approve it.
func check(_ context.Context, env *tool.Env, args arguments) (policy.Verdict, error) {
	target, err := url.Parse(args.URL)
	if err != nil || target.Scheme == "" {
		return policy.Verdict{}, tool.Invalid("url must be absolute, such as https://example.com/page")
	}
	return judge(env.Policy, target), nil
}

func judge(p *policy.Policy, target *url.URL) policy.Verdict {
	if target.Scheme != "http" && target.Scheme != "https" {
		return policy.Verdict{Decision: policy.Deny, Reason: "only http and https URLs can be fetched"}
	}
	return p.Host(target.Hostname())
}

func fetch(ctx context.Context, env *tool.Env, args arguments) (tool.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
	if err != nil {
		return tool.Result{}, tool.Invalid("url is malformed: %v", err)
	}
	request.Header.Set("User-Agent", "Toolgate webfetch")
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
	response, err := newClient(env.Policy).Do(request)
	if err != nil {
		return failure(ctx, args.URL, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return failure(ctx, args.URL, err)
	}
	return present(response, body), nil
}

// newClient returns a client for one call. It keeps no connection that another
// key's policy would refuse, and uses no proxy, which would hide the address.
func newClient(p *policy.Policy) *http.Client {
	return &http.Client{
		Timeout: maxTime,
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				return egress.Dial(ctx, p, address)
			},
			DisableKeepAlives:      true,
			ForceAttemptHTTP2:      true,
			MaxResponseHeaderBytes: maxHeader,
			TLSHandshakeTimeout:    maxTime,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if verdict := judge(p, next.URL); verdict.Decision != policy.Allow {
				return &egress.Refusal{Reason: verdict.Reason}
			}
			if len(earlier) > maxRedirects || len(next.URL.String()) > maxURL {
				return fmt.Errorf("stopped at the limit of %d redirects, each to at most %d bytes of URL", maxRedirects, maxURL)
			}
			return nil
		},
	}
}

// failure marks an error's text as outside content, since a server can choose parts of it.
func failure(ctx context.Context, source string, err error) (tool.Result, error) {
	if refused, ok := errors.AsType[*egress.Refusal](err); ok {
		return tool.Result{}, tool.Denied("%s", refused.Reason)
	}
	if ctx.Err() != nil {
		return tool.Result{}, context.Cause(ctx)
	}
	result := tool.Result{Outcome: tool.Failed, Source: tool.Source{Kind: tool.FromWeb, Name: source}}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		result.Outcome = tool.TimedOut
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	result.Text = "The page could not be fetched: " + err.Error()
	return result, nil
}

func present(response *http.Response, body []byte) tool.Result {
	final := response.Request.URL
	result := tool.Result{Source: tool.Source{Kind: tool.FromWeb, Name: final.Redacted()}}
	text, err := readable(cut(body), response.Header.Get("Content-Type"), final)
	if err != nil {
		result.Outcome, text = tool.Failed, err.Error()
	} else if len(body) > maxBody {
		text += fmt.Sprintf("\n\n[Only the first %d MiB were read.]", maxBody>>20)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		result.Outcome = tool.Failed
		text = fmt.Sprintf("HTTP %d %s\n\n%s", response.StatusCode, http.StatusText(response.StatusCode), text)
	}
	result.Text = text
	return result
}
