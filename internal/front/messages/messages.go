// Package messages is the front for Anthropic's Messages API.
//
// Every message and tool keeps what it was translated from, and an upstream of
// the same API is sent that. Its blocks and events come back in the same way.
package messages

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

const route = "/v1/messages"

// New returns the front, which keeps the files that its code tool makes in objects.
func New(objects *object.Store) front.Front {
	return front.Front{
		Name: "messages",
		Routes: []front.Route{
			{Method: http.MethodPost, Path: route, Handle: func(x *front.Exchange) error { return create(x, objects) }},
			{Method: http.MethodPost, Path: route + "/count_tokens", Handle: count},
		},
		Owns: owns, Envelope: errorBody, Model: describeModel, ModelList: listModels,
	}
}

// owns goes by the header where both vendors have the route.
func owns(r *http.Request) bool {
	under := func(prefix string) bool { return strings.HasPrefix(r.URL.Path, prefix) }
	return under(route) || r.Header["Anthropic-Version"] != nil && (under("/v1/models") || under("/v1/files"))
}

// prepare does what the two routes have in common.
func prepare(x *front.Exchange, counting bool) (*request, *run.Request, error) {
	body, err := x.ReadBody()
	if err != nil {
		return nil, nil, err
	}
	r, err := parse(body, x.Request().Header, counting)
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(refuseUnserved(x, r.unserved), x.PassOnUnmet(r.Request)); err != nil {
		return nil, nil, err
	}
	req, err := x.NewRun(r.Request)
	return r, req, err
}

func refuseUnserved(x *front.Exchange, feature string) error {
	if feature == "" {
		return nil
	}
	refusal := chat.Invalid(feature, "%s is not served, since it works only within Anthropic's own servers; leave it out.", feature)
	if x.Open {
		return errors.Join(front.ErrPassOn, refusal)
	}
	return refusal
}

func create(x *front.Exchange, objects *object.Store) error {
	r, req, err := prepare(x, false)
	if err != nil {
		return err
	}
	out := newEncoder(x, r)
	if out.hosted, err = host(x, objects, r, req); err != nil {
		return err
	}
	return x.Answer(req, out)
}

func count(x *front.Exchange) error {
	r, req, err := prepare(x, true)
	if err != nil {
		return err
	}
	if _, err := host(x, nil, r, req); err != nil {
		return err
	}
	tokens, err := x.Count(req)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, rawjson.Build("input_tokens", tokens))
}
