package upstream

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

// Via names this process in the Via header of every upstream call. A request
// that arrives with it has gone round in a circle.
var Via = "toolgate-" + strings.ToLower(rand.Text()[:12])

var (
	// passedHeaders are the client's headers that go upstream.
	passedHeaders = []string{"Traceparent", "Tracestate", "Http-Referer", "X-Title"}
	// accountHeaders choose an account or a paid feature, so they go only with the caller's own token.
	accountHeaders = []string{"Openai-Organization", "Openai-Project", "Openai-Beta", "Anthropic-Beta"}
)

const maxErrorBody = 256 << 10

// An outgoing is one HTTP request to an upstream.
type outgoing struct {
	Caller
	protocol       *codec.Protocol // nil for the upstream's usual one
	header, native http.Header     // the codec's, and the client's for this protocol
	method, target string
	contentType    string
	size           int                 // of the body, roughly
	render         func([]byte) []byte // appends the body; nil for none
	pieces         func() [][]byte     // the same without copying, if that can be done
	stream         bool
}

// An incoming is a response with a status of success. Its Body must be closed.
type incoming struct {
	*http.Response
	body     *watchedBody
	endpoint *endpoint
}

// send makes one request. A stream may be silent for the upstream's timeout; anything else has five times that in all.
func (e *endpoint) send(ctx context.Context, out outgoing) (incoming, *failure) {
	limit := 5 * e.Timeout
	if out.stream {
		limit = e.Timeout
	}
	var sent atomic.Bool
	in := incoming{endpoint: e, body: watch(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), limit, out.stream)}
	ctx = in.body.ctx

	request, err := http.NewRequestWithContext(ctx, out.method, e.origin+out.target, nil)
	if err == nil {
		e.prepare(request, out)
		in.Response, err = roundTrip(e.transport, request) //nolint:bodyclose // in.body closes it
	}
	if in.Response != nil {
		if undone := in.body.decompress(in.Response); err == nil {
			err = undone
		}
		in.Body = in.body
		if in.Header.Get("Server") == "llama.cpp" {
			e.llama.Store(true)
		}
	}
	if err == nil && in.StatusCode < 300 {
		return in, nil
	}
	defer in.body.Close()
	if in.Response != nil && in.StatusCode >= 300 {
		body, _ := io.ReadAll(io.LimitReader(in.body, maxErrorBody))
		f := e.readFailure(in.StatusCode, in.Header, body)
		f.callersToken = e.takesToken(out.Caller)
		return in, f
	}
	f := in.broken(err)
	// A server that hangs up at once did no work; one that was cut off may have.
	f.taken = in.Response != nil || sent.Load() && ctx.Err() != nil
	return in, f
}

func (e *endpoint) takesToken(caller Caller) bool { return caller.CallerToken != "" && !e.credential }

func (e *endpoint) prepare(request *http.Request, out outgoing) {
	header, protocol := request.Header, out.protocol
	if protocol == nil {
		protocol = e.codecFor(chat.Completions, "").Protocol()
	}
	for name, value := range protocol.Header {
		header.Set(name, value)
	}
	maps.Copy(header, out.native)
	maps.Copy(header, out.header)
	if e.APIKey != "" {
		header.Set(e.keyHeader(protocol, e.APIKey))
	}
	maps.Copy(header, e.header)
	header["Via"] = append(slices.Clip(out.Header["Via"]), "1.1 "+Via)
	copyAbsent(header, out.Header, passedHeaders)
	if e.takesToken(out.Caller) {
		header.Set(e.keyHeader(protocol, out.CallerToken))
		copyAbsent(header, out.Header, accountHeaders)
	}
	if user := request.URL.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if out.stream {
		header.Set("Accept", "text/event-stream, application/json")
		header.Set("Accept-Encoding", "identity")
	} else {
		header.Set("Accept-Encoding", "gzip")
	}
	if out.render != nil {
		header.Set("Content-Type", out.contentType)
		if out.size > hugeBody && out.pieces != nil {
			setPieces(request, out.pieces)
		} else {
			setBody(request, out.render)
		}
	}
}

func copyAbsent(to, from http.Header, names []string) {
	for _, name := range names {
		if values := from[name]; values != nil && to[name] == nil {
			to[name] = values
		}
	}
}

// requestID returns the name under which the vendor's support knows the call.
func (in incoming) requestID() string {
	if in.Response == nil {
		return ""
	}
	for _, name := range [...]string{"X-Request-Id", "Request-Id", "Apim-Request-Id", "X-Amzn-Requestid", "X-Generation-Id"} {
		if id := in.Header.Get(name); id != "" {
			return clip(id, 128)
		}
	}
	return ""
}
