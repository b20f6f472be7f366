package upstream

import (
	"context"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// A sender makes one request. around gets it just before it is sent, and owns the response.
type sender func(ctx context.Context, method, target string, around middleware) error

type (
	roundTrip  = func(*http.Request) (*http.Response, error)
	middleware = func(*http.Request, roundTrip) (*http.Response, error)
)

// newSender returns a sender on OpenAI's SDK. No type of the SDK may be seen
// from outside this function, nor may it be inlined: every package that imports
// this one would take seconds longer to compile.
//
//go:noinline
func newSender(origin string, client *http.Client, header http.Header) sender {
	// openai.NewClient would add credentials and headers from the OPENAI_* variables to every upstream.
	sdk := &openai.Client{Options: []option.RequestOption{option.WithBaseURL(origin), option.WithHTTPClient(client), option.WithMaxRetries(0)}}
	for name := range header {
		sdk.Options = append(sdk.Options, option.WithHeader(name, header.Get(name)))
	}
	return func(ctx context.Context, method, target string, around middleware) error {
		var unread *http.Response // asking for it keeps the SDK from closing the body
		return sdk.Execute(ctx, method, target, nil, &unread, option.WithMiddleware(around))
	}
}
